"""Loading the compiled solvers before the first job needs them."""

from pathlib import Path

import filelock

from solver.warming import warm_linear


def warm(data_dir: Path) -> None:
    """The first slot to get here compiles, if that is needed at all, and the others find its work in the cache."""
    with filelock.FileLock(data_dir / "compile.lock"):
        warm_linear()
