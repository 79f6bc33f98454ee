"""What the benchmarks that drive a real server share."""

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

from tests.service import Server, eventually, npz

CURL = ["curl", "-sSf", "--noproxy", "*"]


def family(pid: int) -> list[psutil.Process]:
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in family(pid))


def wait_until_idle(server: Server) -> None:
    """A first start compiles in the background."""

    def idle() -> bool:
        before = cpu_seconds(server.process.pid)
        time.sleep(1)
        return cpu_seconds(server.process.pid) - before < 0.05

    eventually(idle, 600)


def saved(file: Path, points: Any, signs: Any) -> Path:
    """Write a CSV or an .npz, by the file's name."""
    if file.suffix == ".csv":
        columns = {f"x{at}": np.round(column, 6) for at, column in enumerate(points.T)}
        pyarrow.csv.write_csv(pa.table(columns | {"label": signs}), file)
    else:
        file.write_bytes(npz(points, signs))
    os.sync()  # or the server's own syncs would wait for this file
    return file


def train_on(server: Server, file: Path) -> dict[str, Any]:
    """Send a file as a job with every default, and wait for its model."""
    command = [*CURL, "-H", "Prefer: wait=120", "-X", "POST", "-T", file, f"{server.url}/v1/jobs"]
    job = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    while job["ended_at"] is None:
        job = server.client.wait(job)
    assert job["outcome"] == "optimal", job
    return job
