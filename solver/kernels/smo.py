"""Sequential minimal optimisation on one working set, with the second-order choice of pairs.

In β = α·y, each between a floor and a ceiling, the dual's gradient is g = y − score. A step raises the β with the
highest g and lowers the one that gains most, (g_i − g_j)²/(K_ii + K_jj − 2K_ij).
"""

from typing import Any

import numpy as np

from solver.arrays import Matrix, Vector, compiled

LARGEST_SET = 2048
_NEVER = -1e30


@compiled
def _key(value: Any, place: int) -> Any:
    """An integer that orders as `value` does and ends in `place`. Its maximum vectorises; an argmax would not."""
    bits = np.float32(value).view(np.int32)
    return np.int32(((bits ^ ((bits >> 31) & 0x7FFFFFFF)) & -LARGEST_SET) | place)


@compiled
def _step_and_pick(gradient: Vector, up: Vector, down: Vector, step: Any, level: Any, bars: Vector) -> int:
    best = np.int32(-(2**31))
    for place in range(len(gradient)):
        gradient[place] -= step * (up[place] - down[place])
        best = max(best, _key(gradient[place] - level + bars[place], place))
    return int(best & (LARGEST_SET - 1))


@compiled
def _partner(gradient: Vector, line: Vector, diagonal: Vector, top: Any, own: Any, least: Any, bars: Vector) -> int:
    best = np.int32(-(2**31))
    for place in range(len(gradient)):
        lead, bend = top - gradient[place], own + diagonal[place] - (line[place] + line[place])
        gain = lead * abs(lead) / (bend if bend > least else least)
        best = max(best, _key(gain if bars[place] == 0 else bars[place], place))
    return int(best & (LARGEST_SET - 1))


@compiled
def smo(
    gram: Matrix, gradient: Vector, beta: Vector, floors: Vector, ceilings: Vector, enough: float, steps: int
) -> int:
    """Improve `beta` in place until the chosen pairs' gradients differ by under `enough`. Returns the steps taken."""
    real, size = gram.dtype.type, len(beta)
    diagonal, no_rise, no_fall = np.empty(size, real), np.empty(size, real), np.empty(size, real)
    largest = 0.0
    for place in range(size):
        diagonal[place] = gram[place, place]
        no_rise[place] = 0 if beta[place] < ceilings[place] else _NEVER
        no_fall[place] = 0 if beta[place] > floors[place] else _NEVER
        largest = max(largest, abs(gram[0, place]), abs(gram[place, place]))
    least = real(max(np.finfo(real).eps * largest, 1e-25))
    rising = falling = calm = 0
    step, top = 0.0, real(0)
    for taken in range(steps):
        rising = _step_and_pick(gradient, gram[rising], gram[falling], real(step), top, no_rise)
        top, line = gradient[rising], gram[rising]
        falling = _partner(gradient, line, diagonal, top, diagonal[rising], least, no_fall)
        lead = top - gradient[falling]
        calm = calm + 1 if lead < enough else 0
        if lead <= 0 or calm > 8 or no_rise[rising] or no_fall[falling]:
            return taken
        rise, fall = ceilings[rising] - beta[rising], beta[falling] - floors[falling]
        step = min(lead / max(diagonal[rising] + diagonal[falling] - 2 * line[falling], least), rise, fall)
        beta[rising] = ceilings[rising] if step == rise else beta[rising] + step
        beta[falling] = floors[falling] if step == fall else beta[falling] - step
        no_rise[rising], no_fall[rising] = _NEVER if step == rise else 0, 0
        no_fall[falling], no_rise[falling] = _NEVER if step == fall else 0, 0
    return steps
