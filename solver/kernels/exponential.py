"""2^x − 1 for x ≤ 0, as a polynomial that the compiler can vectorise, which the C library's call cannot be.

The RBF kernel is used as K − 1 throughout. Since Σαy = 0 that changes no score, and with a tiny gamma it keeps the
digits that K itself, being nearly 1, would lose.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from solver.arrays import IN_ORDER


def _coefficients(real: Any, degree: int) -> tuple[Any, ...]:
    """Of (2^f − 1)/f on [−½, ½], highest first: its series, cut down by way of Chebyshev's polynomials."""
    series = np.polynomial.Polynomial([math.log(2) ** (power + 1) / math.factorial(power + 1) for power in range(20)])
    short = series.convert(domain=[-0.5, 0.5], kind=np.polynomial.Chebyshev).cutdeg(degree)
    return tuple(real(value) for value in short.convert(kind=np.polynomial.Polynomial).coef[::-1])


def exp2m1(x: float) -> float:
    return math.expm1(x * math.log(2))


def _compiled_exp2m1(x: Any) -> Any:
    single = x == types.float32
    real: Any = np.float32 if single else np.float64
    integer: Any = np.int32 if single else np.int64
    mantissa_bits, bias = (23, 127) if single else (52, 1023)
    coefficients, lowest, one = _coefficients(real, 5 if single else 11), real(-60), real(1)
    rounder = real(1.5 * 2**mantissa_bits + bias)  # adding it rounds x, and leaves its exponent in the low bits

    def implementation(x: Any) -> Any:
        x = x if x > lowest else lowest
        shifted = x + rounder
        fraction = x - (shifted - rounder)
        # Odd and even terms are summed apart, which halves the chain of steps that wait for each other.
        square, odd, even = fraction * fraction, coefficients[0], coefficients[1]
        for place in range(2, len(coefficients), 2):
            odd, even = odd * square + coefficients[place], even * square + coefficients[place + 1]
        power = integer(real(shifted).view(integer) << mantissa_bits).view(real)
        return power * (odd * square + even * fraction) + (power - one)

    return implementation


# Sums must not be reordered here, or the rounding would be optimised away.
overload(exp2m1, jit_options=IN_ORDER | {"forceinline": True}, strict=False)(_compiled_exp2m1)
