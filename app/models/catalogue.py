"""Which models there are, and which one a reference means."""

import asyncio
import re
import time

import sqlalchemy as sa

from app.errors import Invalid, NotFound, shown
from app.models.schemas import ModelDescription
from app.reports import results
from app.schema import Json, new_id, now
from app.storage import tables
from app.storage.database import Database, Row
from app.workspace import Workspace

_REFERENCE = re.compile(r"(?P<id>[0-9][0-9a-f]*)|(?P<name>[a-z][a-z0-9_-]*)(?::(?P<version>[0-9]{1,9}))?")
# How long a change made by another process may go unseen.
_FRESH_FOR = 0.5


def add(connection: sa.Connection, name: str | None, outcome: str, result: str, description: Json) -> str:
    """Insert a model, as the next version of its name if it has one."""
    id, version, names = new_id(), None, tables.names
    if name is not None:
        following = names.update().filter_by(name=name).values(last_version=names.c.last_version + 1)
        version = connection.scalar(following.returning(names.c.last_version))
        if version is None:
            connection.execute(names.insert(), {"name": name, "last_version": (version := 1)})
    row = {"id": id, "created_at": now(), "name": name, "version": version, "outcome": outcome, "result": result}
    connection.execute(tables.models.insert(), row | {"description": description})
    return id


def present(row: Row) -> ModelDescription:
    here = f"/v1/models/{row['id']}"
    links = {"self": here} | {
        part: f"{here}/{part}" for part in ("predict", "evaluate", "report", "report.html", "certificate")
    }
    links |= {"suspects": f"{here}/suspects"} if row["description"]["request"].get("validate") else {}
    return ModelDescription.model_validate({**row, **row["description"], "links": links})


def _resolve(connection: sa.Connection, ref: str) -> Row:
    parts, models = _REFERENCE.fullmatch(ref), tables.models
    if parts is not None:
        query = models.select().filter_by(**({"id": ref} if parts["id"] else {"name": parts["name"]}))
        if parts["version"]:
            query = query.filter_by(version=int(parts["version"]))
        elif parts["name"]:
            query = query.where(models.c.outcome != "stopped").order_by(models.c.version.desc())
        if row := connection.execute(query.limit(1)).mappings().first():
            return row
        if newest := connection.scalar(sa.select(sa.func.max(models.c.version)).where(models.c.name == ref)):
            raise NotFound(f"Every version of {ref} was stopped before it was proven. Ask for one, as {ref}:{newest}.")
    raise NotFound(f"There is no model {shown(ref)}. GET /v1/models lists them.")


class Catalogue:
    def __init__(self, database: Database, workspace: Workspace) -> None:
        self._database, self._workspace = database, workspace
        self._recent: dict[str, Row] = {}
        self._fresh_until = 0.0

    def resolve(self, ref: str) -> Row:
        with self._database.reading() as connection:
            return _resolve(connection, ref)

    async def recall(self, ref: str) -> Row:
        """`resolve` for the hot path: it seldom asks the database."""
        if time.monotonic() > self._fresh_until:
            self.forget()
        recent = self._recent  # an answer that a `forget` overtakes goes into the old dictionary
        if ref not in recent:
            recent[ref] = await asyncio.to_thread(self.resolve, ref)
        return recent[ref]

    def forget(self) -> None:
        self._recent, self._fresh_until = {}, time.monotonic() + _FRESH_FOR

    def delete(self, ref: str) -> None:
        with self._database.writing() as connection:
            row = _resolve(connection, ref)
            if ref != row["id"] and not ref.rpartition(":")[2].isdecimal():
                raise Invalid(f"Say which model to delete, by its id or as {row['name']}:{row['version']}.")
            connection.execute(tables.models.delete().filter_by(id=row["id"]))
            connection.execute(tables.jobs.update().filter_by(result=row["result"]).values(model=None))
            unused = results.release(connection, row["result"])
        self.forget()
        self._workspace.delete(*unused)
