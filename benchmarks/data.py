"""The timed problems, made from a folder of `.npz` files."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse


def names(folder: Path) -> list[str]:
    return sorted(file.stem for file in folder.glob("*.npz"))


def load(folder: Path, name: str) -> tuple[Any, Any]:
    """Points and labels. Tables are standardised and images put in [0, 1]; other sets stay as they are."""
    with np.load(folder / f"{name}.npz") as file:
        labels = file["y"]
        if "X" not in file:
            parts = file["data"].astype(float), file["indices"].astype(np.int32), file["indptr"].astype(np.int32)
            return scipy.sparse.csr_matrix(parts, shape=tuple(file["shape"])), labels
        points = file["X"].astype(float, order="C")
    if points.shape[1] == 28 * 28:
        points /= 255
    elif not name.endswith("_emb") and not ((points == 0) | (points == 1)).all():
        spread = points.std(axis=0)
        points = (points - points.mean(axis=0)) / np.where(spread > 0, spread, 1)
    return points, labels


def two_classes(folder: Path, name: str) -> tuple[Any, Any]:
    """Points and signs: every second class, in sorted order, against the others."""
    points, labels = load(folder, name)
    return points, np.unique(labels, return_inverse=True)[1] % 2 * 2.0 - 1
