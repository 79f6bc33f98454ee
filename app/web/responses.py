"""Writing JSON and CSV."""

import re
from collections.abc import Iterator
from typing import IO, Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from starlette.responses import Response, StreamingResponse

TABLE_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
    "arrow-file": "application/vnd.apache.arrow.file",
}
_FORMATS = {media_type: format for format, media_type in TABLE_TYPES.items()}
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


def table_format(accept: str) -> str | None:
    """The table format that an Accept header likes best, or None for JSON."""
    offers = []
    for place, part in enumerate(accept.lower().split(",") if "/" in accept.replace("*/*", "") else ()):
        kind, *parameters = (piece.strip() for piece in part.split(";"))
        quality = next((found[1] for text in parameters if (found := re.fullmatch(r"q=([01](\.[0-9]*)?)", text))), "1")
        if (kind in _FORMATS or kind == "application/json") and float(quality):
            offers.append((-float(quality), place, _FORMATS.get(kind)))
    return min(offers)[2] if offers else None


def write_table(table: pa.Table, format: str, file: IO[bytes]) -> None:
    if format == "csv":
        file.writelines(csv_chunks(table))
        return
    plain = [
        column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        for column in table.columns
    ]
    table = pa.table(plain, names=table.column_names, metadata=table.schema.metadata)
    if format == "parquet":
        pyarrow.parquet.write_table(table, file)
    else:
        with (pa.ipc.new_stream if format == "arrow" else pa.ipc.new_file)(file, table.schema) as writer:
            writer.write_table(table)
