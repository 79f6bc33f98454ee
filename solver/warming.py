"""Compile the inner loops ahead of need, or load them from numba's cache. `python -m solver.warming` does all."""

import itertools

import numpy as np
import scipy.sparse

from solver.linear.descent import coordinate_descent
from solver.linear.newton import newton
from solver.margins import hard_margin, soft_margin
from solver.problem import pose


def warm_linear() -> None:
    random = np.random.default_rng(0)
    dense, signs = random.standard_normal((40, 3)), np.resize([1.0, -1.0], 40)
    for points in (dense, scipy.sparse.csr_array(dense)):
        soft_margin(points, signs)
        hard_margin(points, np.sign(dense[:, 0]))
        problem = pose(points, signs, None, 100.0)
        for method in (newton, coordinate_descent):
            for _ in itertools.islice(method(problem, 1e-9), 40):
                pass


if __name__ == "__main__":
    warm_linear()
