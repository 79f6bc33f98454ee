"""Maximum-margin classifiers with certificates, on NumPy arrays and SciPy sparse matrices."""

from solver.budget import Budget
from solver.errors import InvalidProblem
from solver.margins import hard_margin, soft_margin
from solver.result import Bounds, MarginFit, Outcome

__all__ = ["Bounds", "Budget", "InvalidProblem", "MarginFit", "Outcome", "hard_margin", "soft_margin"]
