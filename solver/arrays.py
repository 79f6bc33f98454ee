"""Array types, and the one way in which inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]
Index: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Points: TypeAlias = Any  # a float64 Matrix, or a SciPy CSR array with sorted columns and no duplicates
PointsLike: TypeAlias = Any  # anything that NumPy or SciPy can make into Points, or `Rows`

EPSILON = float(np.finfo(np.float64).eps)

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; infinities and NaN keep their meaning.
COMPILE_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
INLINED = COMPILE_OPTIONS | {"forceinline": True}


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. The GIL is released, so that other threads can watch the clock."""
    return cast(Function, numba.njit(cache=True, nogil=True, **COMPILE_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """As `compiled`, for a part of another compiled function."""
    return cast(Function, numba.njit(**INLINED)(function))


def as_dense(points: Points) -> Matrix:
    return points if isinstance(points, np.ndarray) else points.toarray()
