"""The timed problems, made from a folder of `.npz` files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse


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


@dataclass
class Sets:
    folder: Path
    only: list[str] | None = None
    patience: float = 30.0
    kernel_rows: int = 50_000

    def names(self, *among: str) -> list[str]:
        present = sorted(file.stem for file in self.folder.glob("*.npz"))
        return [name for name in present if name in (among or present) and name in (self.only or present)]

    def labelled(self, name: str, most: int | None = None) -> tuple[Any, Any]:
        """Points and each row's class as a number; of more than `most` rows, a seeded sample."""
        points, labels = load(self.folder, name)
        codes = np.unique(labels, return_inverse=True)[1]
        if most is None or len(codes) <= most:
            return points, codes
        rows = np.sort(np.random.default_rng(0).permutation(len(codes))[:most])
        return points[rows], codes[rows]

    def two_classes(self, name: str, most: int | None = None) -> tuple[Any, Any]:
        """Points and signs: every second class, in sorted order, against the others."""
        points, codes = self.labelled(name, most)
        return points, codes % 2 * 2.0 - 1
