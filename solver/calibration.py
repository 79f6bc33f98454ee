"""Turning scores into probabilities. The fit must be given scores of rows that the classifier was not trained on."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from solver.arrays import Index, Matrix, Vector


@dataclass(frozen=True)
class Calibration:
    """score ↦ slope·score + offset. Two classes need the offset; more have one temperature, which changes no label."""

    slope: float
    offset: float = 0.0

    def apply(self, scores: Vector | Matrix) -> Vector | Matrix:
        return self.slope * scores + self.offset


def probabilities(calibrated: Vector | Matrix) -> Matrix:
    if calibrated.ndim == 1:
        return np.column_stack([expit(-calibrated), expit(calibrated)])
    return np.ascontiguousarray(softmax(calibrated, axis=1))


def calibrate(scores: Vector | Matrix, codes: Index, weights: Vector) -> Calibration:
    """The least weighted log loss. Targets are softened, as Platt does, so that separable rows give a finite slope."""
    from scipy.optimize import minimize  # slow to import

    # Differences that are tiny beside the scores themselves are the solver's noise, which no slope may magnify.
    finest = 1e-3 * float(np.sqrt(np.mean(scores**2))) or 1.0
    unit, centre = max(float(np.std(scores)), finest), float(scores.mean()) if scores.ndim == 1 else 0.0
    scaled, shares, count = (scores - centre) / unit, weights / weights.sum(), len(codes)
    if scores.ndim == 1:
        sizes = np.bincount(codes, minlength=2)
        targets = np.where(codes == 1, 1 - 1 / (sizes[1] + 2), 1 / (sizes[0] + 2))
    else:
        wanted = (count * scaled[np.arange(count), codes] + scaled.mean(axis=1)) / (count + 1)

    def loss(guess: Vector) -> tuple[float, Vector]:
        logits = guess[0] * scaled + guess[1]
        if scores.ndim == 1:
            misses = shares * (expit(logits) - targets)
            return shares @ (np.logaddexp(0, logits) - targets * logits), np.array([misses @ scaled, misses.sum()])
        top = logits.max(axis=1)
        odds = np.exp(logits - top[:, None])
        total = odds.sum(axis=1)
        expected = np.einsum("ij,ij->i", odds, scaled) / total
        return shares @ (np.log(total) + top - guess[0] * wanted), np.array([shares @ (expected - wanted), 0.0])

    options = {"ftol": 1e-13, "gtol": 1e-9}
    bounds = [(1e-6, unit / finest), (None, None)]
    slope, offset = minimize(loss, [1.0, 0.0], jac=True, method="L-BFGS-B", bounds=bounds, options=options).x.tolist()
    return Calibration(slope / unit, offset - slope / unit * centre)
