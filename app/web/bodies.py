"""Receiving a body without stalling the event loop or filling memory."""

import asyncio
import contextlib
import hashlib
import io
import mmap
import shutil
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

import filelock
from fastapi import Request
from pydantic import BaseModel, ValidationError

from app.errors import Overloaded, TooSlow, Unreadable, invalid_fields
from app.settings import Settings, variable
from app.storage.idempotency import Attempt

# Parsing holds the GIL, so only this much is ever parsed in the serving process: about 2 ms of JSON.
SMALL = 2**18
_WRITE_SIZE = 2**22
_STALL = 60
Schema = TypeVar("Schema", bound=BaseModel)


@dataclass(frozen=True)
class Body:
    """A request's content: in memory if small, else in a file that any process on this machine can open."""

    source: bytes | Path
    content_type: str = ""
    folder: Path | None = None
    """Where unpacked copies may go."""

    @property
    def small(self) -> bool:
        return isinstance(self.source, bytes)

    @property
    def size(self) -> int:
        return len(self.source) if isinstance(self.source, bytes) else self.source.stat().st_size

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")

    def head(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    def content(self) -> memoryview:
        if isinstance(self.source, bytes):
            return memoryview(self.source)
        with self.source.open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def fingerprint(self, target: bytes) -> str:
        """Of the request's meaning: a client picks a new multipart boundary each time that it sends a form."""
        digest, content = hashlib.sha256(target + b"\0"), self.content()
        boundary = self.content_type.partition("boundary=")[2].split(";")[0].strip('"').encode("latin-1")
        start = 0
        while boundary and (found := content.obj.find(boundary, start)) >= 0:  # type: ignore[attr-defined]
            digest.update(content[start:found])
            start = found + len(boundary)
        digest.update(content[start:])
        return digest.hexdigest()


def small_json(body: Body, schema: type[Schema]) -> Schema:
    """For a route whose body is a few fields. FastAPI's own parsing would refuse a bare `curl -d`."""
    try:
        return schema.model_validate_json(body.head(2**12))
    except ValidationError as error:
        raise invalid_fields(error) from None


async def attempt(request: Request, body: Body, key: str | None) -> Attempt | None:
    if not key:
        return None
    target = request.scope["path"].encode() + b"?" + request.scope["query_string"]
    return Attempt(key, await asyncio.to_thread(body.fingerprint, target))


async def _next_chunk(request: Request, *, hurry: bool) -> tuple[bytes, bool]:
    """A piece of the body, and whether more follows. A large body holds a place, so it may not stall for ever."""
    try:
        message = await (asyncio.wait_for(request.receive(), _STALL) if hurry else request.receive())
    except TimeoutError:
        raise TooSlow(f"Nothing more of the body came for {_STALL} seconds.") from None
    if message["type"] == "http.disconnect":
        raise Unreadable("The connection closed before the whole body came.")
    return message.get("body", b""), message.get("more_body", False)


def _write(file: IO[bytes], chunks: list[bytes]) -> None:
    file.writelines(chunks)
    file.flush()


class Spool:
    """This process's folder of bodies in transit. It is on the data's disk, since /tmp is often in memory."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._large = settings, 0
        parent = settings.data_dir.resolve() / "uploads"
        parent.mkdir(exist_ok=True)
        self._folder = Path(tempfile.mkdtemp(dir=parent))
        self._lock = filelock.FileLock(self._folder / "lock", thread_local=False)
        self._lock.acquire()
        for other in parent.iterdir():  # a folder that nobody holds was left by a process that was killed
            with contextlib.suppress(filelock.Timeout, OSError):
                if other != self._folder and (other / "lock").exists():
                    with filelock.FileLock(other / "lock", blocking=False):
                        shutil.rmtree(other)

    def new_file(self) -> IO[bytes]:
        """A named file that is deleted when it is closed."""
        return tempfile.NamedTemporaryFile(dir=self._folder)

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._lock.release()

    @contextlib.asynccontextmanager
    async def receive(self, request: Request, in_memory: int = SMALL) -> AsyncIterator[Body]:
        announced = int(request.headers.get("content-length", 0))
        self._settings.limit("max_bytes", announced, "bytes in the body")
        chunks: list[bytes] = []
        file: IO[bytes] | None = None
        size, written, large = 0, 0, False
        try:
            more = True
            while more:
                chunk, more = await _next_chunk(request, hurry=large)
                chunks.append(chunk)
                size += len(chunk)
                self._settings.limit("max_bytes", size, "bytes in the body")
                if not large and max(size, announced) > SMALL:
                    self._admit()
                    large = True
                if size - written > max(_WRITE_SIZE, in_memory):
                    file = file or self.new_file()
                    await asyncio.to_thread(_write, file, chunks)
                    chunks, written = [], size
            if size == 0:
                raise Unreadable("The body is empty. Send JSON, or a file as `curl --data-binary @file` does.")
            if size > in_memory:
                file = file or self.new_file()
                await asyncio.to_thread(_write, file, chunks)
            yield Body(
                Path(file.name) if file else b"".join(chunks), request.headers.get("content-type", ""), self._folder
            )
        finally:
            self._large -= large
            if file is not None:
                with contextlib.suppress(OSError):  # on a full disk, what is left to write fails again
                    await asyncio.to_thread(file.close)

    def _admit(self) -> None:
        if self._large >= self._settings.max_uploads:
            raise Overloaded(f"{self._large} large bodies are in hand, the limit that {variable('max_uploads')} sets.")
        self._large += 1
