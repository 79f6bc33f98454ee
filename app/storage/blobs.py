"""Bundles at rest. A blob never changes, ends in its checksum, and is durable before any row names it."""

import contextlib
import io
import os
from pathlib import Path
from typing import IO, Any, cast

import obstore
import xxhash
from obstore.store import LocalStore

from app.errors import Gone, Problem
from app.settings import Settings
from app.storage.bundles import Bundle

_CHUNK = 2**23
_CHECKSUM_BYTES = 8


class Damaged(Problem):
    title = "Stored data is damaged"


class _Checksummed(io.RawIOBase):
    def __init__(self, target: Any) -> None:
        self._target, self.checksum = target, xxhash.xxh3_64()

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        view = memoryview(content).cast("B")
        for start in range(0, len(view), _CHUNK):  # in pieces, since the store copies what it is given
            self.checksum.update(view[start : start + _CHUNK])
            self._target.write(view[start : start + _CHUNK])
        return len(view)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Blobs:
    def __init__(self, settings: Settings) -> None:
        self._folder = settings.data_dir.resolve() / "blobs"
        self._store = LocalStore(self._folder, mkdir=True)

    def put(self, key: str, bundle: Bundle) -> None:
        with obstore.open_writer(self._store, key, buffer_size=_CHUNK, max_concurrency=2) as writer:
            file = _Checksummed(writer)
            bundle.write(cast(IO[bytes], file))
            writer.write(file.checksum.digest())
        _flush(self._folder / key)  # obstore renames atomically, but does not sync
        _flush(self._folder)

    def get(self, key: str) -> Bundle:
        try:
            stored = memoryview(self._store.get(key).bytes())
        except FileNotFoundError:
            raise Gone(f"The data of {key} has been deleted.") from None
        content = stored[:-_CHECKSUM_BYTES]
        if xxhash.xxh3_64_digest(content) != stored[-_CHECKSUM_BYTES:]:
            raise Damaged(f"The blob {key} fails its checksum. Restore it from a backup, or delete what uses it.")
        return Bundle.read(content)

    def delete(self, *keys: str) -> None:
        for key in keys:
            with contextlib.suppress(FileNotFoundError):
                self._store.delete(key)

    def check(self) -> None:
        if not self._folder.is_dir():
            raise FileNotFoundError(self._folder)
