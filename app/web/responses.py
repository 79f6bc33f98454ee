"""Writing JSON and CSV."""

from collections.abc import Iterator
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from starlette.responses import Response, StreamingResponse

_PIECE = 2**20
# A spreadsheet runs text that starts so. A plain signed number is left alone.
_FORMULA = r"^[\t\r]|^\s*[=+\-@]"
_NUMBER = r"^[+\-]?[0-9]*\.?[0-9]+$"


def to_json(content: Any) -> bytes:
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)


class JsonResponse(Response):
    """Takes NumPy arrays, and bytes that are JSON already."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return content if isinstance(content, bytes) else to_json(content)


def in_pieces(content: memoryview, media_type: str) -> Response:
    """Content of any size, sent without a copy of the whole."""
    if len(content) <= _PIECE:
        return Response(content, media_type=media_type)
    pieces = (content[start : start + _PIECE] for start in range(0, len(content), _PIECE))
    return StreamingResponse(pieces, media_type=media_type, headers={"Content-Length": str(len(content))})


def _inert(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _inert(column.dictionary).take(column.indices)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    text = column.cast(pa.string())
    risky = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def csv_chunks(table: pa.Table) -> Iterator[bytes]:
    """The table as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    names = _inert(pa.array(table.column_names)).to_pylist()
    for number, batch in enumerate(table.to_batches(50_000)):
        sink = pa.BufferOutputStream()
        safe = pa.record_batch([_inert(column) for column in batch.columns], names=names)
        pyarrow.csv.write_csv(safe, sink, pyarrow.csv.WriteOptions(include_header=number == 0))
        yield sink.getvalue().to_pybytes()
