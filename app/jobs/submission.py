"""From a request's body to a job that can be queued."""

from dataclasses import dataclass

from app.datasets import store
from app.datasets.assembly import as_dataset
from app.datasets.dataset import blob_key
from app.datasets.readers.documents import parse, read_document
from app.datasets.schemas import DatasetDescription, ReadOptions
from app.errors import Invalid
from app.schema import new_id
from app.training.methods import parse_request
from app.training.methods.base import Method
from app.web.bodies import Body
from app.workspace import Workspace


@dataclass(frozen=True)
class Submission:
    request: Method
    dataset: DatasetDescription | None = None
    """Points that came with the request. Their blob is written, and the request is resolved against them."""


def read_submission(workspace: Workspace, body: Body) -> Submission:
    fields, settings = parse(body), workspace.settings
    if not isinstance(fields, dict) or not isinstance(given := fields.get("dataset"), str | dict):
        raise Invalid('Field \'dataset\' is required: a dataset\'s id, or {"points": [[...]], "labels": [...]}.')
    if isinstance(given, str):
        return Submission(parse_request(fields))
    id = new_id()
    request = parse_request(fields | {"dataset": id})
    dataset = as_dataset(read_document(given, settings), ReadOptions(), settings)
    description = dataset.describe(id)
    request = request.resolve(description)
    request.inspect(dataset, settings)
    workspace.blobs.put(blob_key(id), dataset.to_bundle())
    return Submission(request, description)


def inspect_stored(workspace: Workspace, request: Method) -> None:
    request.inspect(store.load(workspace, str(request.dataset)), workspace.settings)
