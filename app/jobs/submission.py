"""From a request's body to a job that can be queued."""

from dataclasses import dataclass, replace

import pydantic_core

from app.datasets import store
from app.datasets.assembly import as_dataset
from app.datasets.matching import matched_dataset
from app.datasets.options import with_fields
from app.datasets.readers import opened, read_opened
from app.datasets.readers.unwrapping import Fields, Unwrapper
from app.datasets.schemas import DatasetDescription, FileOptions, ReadOptions
from app.datasets.sources import Reading
from app.errors import Invalid
from app.models.catalogue import Catalogue
from app.predictions.answer import load_model
from app.schema import Json, new_id
from app.storage.database import DATABASE_FAULTS, as_problem
from app.training.methods import parse_request
from app.training.methods.base import Method
from app.training.methods.bulk import Predict
from app.web.bodies import Body
from app.workspace import Workspace


@dataclass(frozen=True)
class Submission:
    request: Method
    dataset: DatasetDescription | None = None
    """Points that came with the request. Their blob is written, but has no row yet."""
    effort: float = 0.0
    matched: bool = False
    """Whether the points were read as the request's model reads them, and so need no inspection."""


def _job_fields(fields: Fields) -> Json:
    """A form has only text, so whatever can be read as JSON is."""
    parsed = {}
    for name, text in fields:
        try:
            parsed[name] = text if name in ("name", "dataset", "model") else pydantic_core.from_json(text)
        except ValueError:
            parsed[name] = text
    return parsed


def _model_id(catalogue: Catalogue, ref: str) -> str:
    try:
        return str(catalogue.resolve(ref)["id"])
    except DATABASE_FAULTS as error:  # only a problem keeps its meaning on the way out of a helper
        raise as_problem(error) from None


def read_submission(workspace: Workspace, catalogue: Catalogue, body: Body, query: Fields) -> Submission:
    """The body is a job's JSON; or a file, with the job's fields in the form or the query string."""
    with Unwrapper(workspace.settings) as unwrapper:
        file, form = unwrapper.form(body)
        options = with_fields(ReadOptions(), [field for field in query + form if field[0] in ReadOptions.model_fields])
        fields = _job_fields([field for field in query + form if field[0] not in ReadOptions.model_fields])
        reading, id = Reading(options, workspace.settings), new_id()
        file, document = opened(file, reading, unwrapper)
        if isinstance(document, dict) and not document.keys() & {"points", "records"}:
            fields |= document
            document = fields.get("dataset")
            if isinstance(document, str):
                return Submission(parse_request(fields))
            if not isinstance(document, dict | list):
                raise Invalid(
                    'Field \'dataset\' is required: a dataset\'s id, or {"points": [[...]], "labels": [...]}.'
                )
        request = parse_request(fields | {"dataset": id})
        if isinstance(request, Predict) and options.model_fields_set <= FileOptions.model_fields.keys():
            model = _model_id(catalogue, request.model)
            request = request.model_copy(update={"model": model})
            reading = replace(reading, layout=load_model(workspace, model).layout)
        source = read_opened(file, document, reading, unwrapper)
        dataset = as_dataset(source, reading) if reading.layout is None else matched_dataset(source, reading)
        del source
    return Submission(request, store.save(workspace, id, dataset), matched=reading.layout is not None)


def inspect_stored(workspace: Workspace, request: Method) -> None:
    request.inspect(store.load(workspace, str(request.dataset)), workspace)
