"""One set of readers for datasets and predictions. The format is told from the content, not from Content-Type."""

from app.datasets.readers.arrays import read_npz
from app.datasets.readers.delimited import read_delimited
from app.datasets.readers.documents import parse, read_document
from app.datasets.schemas import ReadOptions
from app.datasets.sources import Arrays, Table
from app.settings import Settings
from app.web.bodies import Body


def is_json(body: Body) -> bool:
    return body.head(256).lstrip()[:1] in (b"{", b"[")


def is_light(body: Body) -> bool:
    """Whether reading is sure to be quick. A small archive may unpack to any size."""
    return body.small and body.head(2) != b"PK"


def read(body: Body, options: ReadOptions, settings: Settings) -> Arrays | Table:
    if is_json(body):
        return read_document(parse(body), settings)
    if body.head(4) in (b"PK\x03\x04", b"PK\x05\x06"):
        return read_npz(body, settings)
    return read_delimited(body, options)
