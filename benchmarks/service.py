"""python -m benchmarks.service: start-up and latency, through a real server."""

import contextlib
import json
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import orjson
import psutil
import pyarrow as pa
import pyarrow.csv

from app.datasets.assembly import as_dataset
from app.datasets.readers import read
from app.datasets.readers.unwrapping import Unwrapper
from app.datasets.schemas import ReadOptions
from app.datasets.sources import Reading
from app.settings import Settings
from app.web.bodies import Body
from benchmarks.race import best_time
from tests.problems import gaussian
from tests.service import Server, ok

CURL = ["curl", "-sSf", "--noproxy", "*", "-o", "/dev/null"]


class PeakMemory(threading.Thread):
    """How far the server's processes together grow beyond what they held at the start."""

    def __init__(self, server: Server) -> None:
        super().__init__()
        self._processes, self._done, self.peak = [psutil.Process(server.process.pid), *server.children()], False, 0
        self._base = self._held()

    def _held(self) -> int:
        total = 0
        for process in self._processes:
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def run(self) -> None:
        while not self._done:
            self.peak = max(self.peak, self._held() - self._base)
            time.sleep(0.01)

    def __enter__(self) -> "PeakMemory":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done = True
        self.join()


def start_up(folder: Path) -> None:
    cache = {"NUMBA_CACHE_DIR": str(folder / "empty-cache")}
    for title in ("first start, compiling", "later start"):
        started = time.perf_counter()
        with Server(folder, slots=2, helpers=2, environment=cache):
            print(f"| Ready, {title} | {time.perf_counter() - started:.1f} s |", flush=True)


def small_jobs(server: Server) -> None:
    points, signs = gaussian(150, 4, 0.3)
    body, times = json.dumps({"dataset": {"points": points.tolist(), "labels": signs.tolist()}}), []
    for _ in range(100):
        started = time.perf_counter()
        assert ok(server.client.post("/v1/jobs", content=body, headers={"Prefer": "wait=30"}))["model"]
        times.append(time.perf_counter() - started)
    print(f"| A 150-row job, from request to model (median of 100) | {statistics.median(times) * 1e3:.0f} ms |")


def predictions_during_upload(server: Server) -> None:
    points, signs = gaussian(20_000, 384, 0.3)
    model = server.client.train({"points": points[:200].tolist(), "labels": signs[:200].tolist()})["model"]
    file, row = server.folder / "large.json", json.dumps({"points": points[:1].tolist()})
    file.write_bytes(orjson.dumps({"points": points / 20, "labels": signs}, option=orjson.OPT_SERIALIZE_NUMPY))
    command = [*CURL, "--data-binary", f"@{file}"]
    began, times = time.perf_counter(), []
    with subprocess.Popen([*command, f"{server.url}/v1/datasets"]) as upload:
        while upload.poll() is None:
            started = time.perf_counter()
            ok(server.client.post(f"/v1/models/{model}/predict", content=row))
            times.append(time.perf_counter() - started)
            time.sleep(0.002)
    assert upload.returncode == 0
    print(f"| Uploading {file.stat().st_size / 1e6:.0f} MB of JSON | {time.perf_counter() - began:.1f} s |")
    median, worst = np.percentile(times, [50, 100]) * 1e3
    print(f"| A one-row prediction meanwhile (median; worst of {len(times)}) | {median:.1f} ms; {worst:.0f} ms |")


def large_csv(folder: Path, rows: int) -> None:
    points, signs = gaussian(rows, 50, 0.3)
    file, columns = folder / "large.csv", {f"x{at}": column for at, column in enumerate(points.T.round(6))}
    pyarrow.csv.write_csv(pa.table(columns | {"label": signs}), file)
    arrow = best_time(lambda: pyarrow.csv.read_csv(file), 3, 10)
    reading = Reading(ReadOptions(), Settings())

    def load() -> None:
        with Unwrapper(reading.settings) as unwrapper:
            as_dataset(read(Body(file), reading, unwrapper), reading)

    ours = best_time(load, 3, 10)
    with Server(folder, slots=0) as server, PeakMemory(server) as memory:
        started = time.perf_counter()
        subprocess.run([*CURL, "-X", "POST", "-T", file, f"{server.url}/v1/datasets"], check=True)
        whole = time.perf_counter() - started
    title = f"A CSV of {rows:,} × 50 ({file.stat().st_size / 1e6:.0f} MB)"
    print(f"| {title}: read into points | {ours:.2f} s, {ours / arrow:.1f}× pyarrow's {arrow:.2f} s |")
    growth = memory.peak / points.nbytes
    print(f"| The same uploaded, read and stored | {whole:.2f} s, in {growth:.1f}× the array's memory |")


def main() -> None:
    print("| Measure | Result |\n|---|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        start_up(Path(scratch))
        with Server(Path(scratch), slots=2, helpers=2) as server:
            small_jobs(server)
            predictions_during_upload(server)
        for rows in (100_000, 1_000_000):
            large_csv(Path(scratch), rows)


if __name__ == "__main__":
    main()
