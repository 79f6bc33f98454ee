"""Bundles at rest, in a folder or on S3. A blob never changes, and is durable before any row names it."""

import contextlib
import errno
import io
import logging
import os
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import IO, Any, cast

import obstore
import xxhash
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from app.errors import Gone, Problem, StorageFull, Unavailable
from app.settings import Settings
from app.storage.bundles import Bundle

_log = logging.getLogger(__name__)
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


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def is_disk_full(error: BaseException) -> bool:
    """obstore gives the system's error only as text."""
    codes = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
    return getattr(error, "errno", None) in codes or any(os.strerror(code) in str(error) for code in codes)


DISK_FULL = "The disk is full. Nothing was changed; delete what is not needed, or add space."


@contextlib.contextmanager
def _as_problems() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        if is_disk_full(error):
            raise StorageFull(DISK_FULL) from None
        _log.warning("The blob store failed: %s", str(error)[:300])
        raise Unavailable("The blob store does not answer.") from None


def _s3(url: str, retries: int, seconds: float) -> S3Store:
    """Keys, region and endpoint come from the usual AWS_* variables."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT") or ""
    client: Any = {"allow_http": endpoint.startswith("http://"), "timeout": timedelta(seconds=seconds)}
    return S3Store.from_url(url, client_options=client, retry_config={"max_retries": retries})


class Blobs:
    def __init__(self, settings: Settings) -> None:
        self._store: LocalStore | S3Store
        self._probe: LocalStore | S3Store
        self.folder = None if settings.blob_url else settings.data_dir.resolve() / "blobs"
        if settings.blob_url is None:
            self._store = self._probe = LocalStore(self.folder, mkdir=True)
        else:
            self._store, self._probe = _s3(settings.blob_url, 5, 900), _s3(settings.blob_url, 0, 3)

    def put(self, key: str, bundle: Bundle) -> None:
        try:
            with _as_problems():
                with obstore.open_writer(self._store, key, buffer_size=_CHUNK, max_concurrency=2) as writer:
                    file = _Checksummed(writer)
                    bundle.write(cast(IO[bytes], file))
                    writer.write(file.checksum.digest())
                if self.folder is not None:  # obstore renames atomically, but does not sync
                    flush(self.folder / key)
                    flush(self.folder)
        except StorageFull:
            self.delete(key, f"{key}#1")
            raise

    def get(self, key: str) -> Bundle:
        with _as_problems():
            try:
                stored = memoryview(self._store.get(key).bytes())
            except FileNotFoundError:
                raise Gone(f"The data of {key} has been deleted.") from None
        content = stored[:-_CHECKSUM_BYTES]
        if xxhash.xxh3_64_digest(content) != stored[-_CHECKSUM_BYTES:]:
            raise Damaged(f"The blob {key} fails its checksum. Restore it from a backup, or delete what uses it.")
        return Bundle.read(content)

    def delete(self, *keys: str) -> None:
        """No row names these any more, so what cannot be deleted now is left to the sweep."""
        for key in keys:
            with contextlib.suppress(BaseError, OSError):
                if self.folder is None:
                    self._store.delete(key)
                else:
                    (self.folder / key).unlink()  # obstore does not reach its own unfinished files

    def times(self) -> dict[str, float]:
        """When each blob, finished or not, was last written."""
        with _as_problems():
            if self.folder is None:
                return {blob["path"]: blob["last_modified"].timestamp() for page in self._store.list() for blob in page}
            found = {}
            for file in self.folder.iterdir():
                with contextlib.suppress(FileNotFoundError):
                    found[file.name] = file.stat().st_mtime
            return found

    def check(self) -> None:
        with _as_problems():
            if self.folder is None:
                self._probe.list_with_delimiter("readiness")
            else:
                self.folder.stat()
