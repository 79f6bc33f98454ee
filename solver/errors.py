"""Bad input is an error. Every other ending is an `Outcome`."""

import math


class InvalidProblem(ValueError):
    """The arguments do not describe a problem that can be solved."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise InvalidProblem(otherwise)


def require_positive(**values: float) -> None:
    for name, value in values.items():
        require(0 < value < math.inf, f"{name} must be a finite number above 0, not {value}.")
