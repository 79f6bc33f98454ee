"""Connections, transactions and migrations."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import alembic.command
import alembic.config
import filelock
import orjson
import sqlalchemy as sa
from dbos import DBOS

from app.errors import NotFound, shown
from app.settings import Settings

Row: TypeAlias = sa.RowMapping


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = "IMMEDIATE"  # as DBOS expects
    for pragma in ("busy_timeout = 30000", "journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


class Database:
    def __init__(self, settings: Settings) -> None:
        self._folder = settings.data_dir.resolve()
        self.url = sa.URL.create("sqlite", database=str(self._folder / "maxmargin.sqlite")).render_as_string()
        self.engine = sa.create_engine(
            self.url,
            pool_size=8,
            max_overflow=64,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        sa.event.listen(self.engine, "connect", _configure_sqlite)

    def reading(self) -> sa.Connection:
        return self.engine.connect()

    @contextlib.contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that is durable when the block ends. What it reads cannot change under it."""
        with self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def migrate(self) -> None:
        """Bring our tables and the queue's up to date. Processes that start together take turns."""
        config = alembic.config.Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with filelock.FileLock(self._folder / "migration.lock"):
            with self.writing() as connection:
                config.attributes["connection"] = connection
                alembic.command.upgrade(config, "head")
            DBOS.migrate(self.url)


def find(connection: sa.Connection, table: sa.Table, id: str) -> Row:
    row = connection.execute(table.select().where(table.c.id == id)).mappings().first()
    if row is None:
        raise NotFound(f"There is no {table.name.removesuffix('s')} {shown(id)}. GET /v1/{table.name} lists them.")
    return row
