"""Seeded problems of the awkward kinds: ties, duplicates, low rank and heavy tails."""

import numpy as np


def labelled(points, random, noise):
    scores = points @ random.normal(size=points.shape[1])
    signs = np.where(scores - np.median(scores) + noise * scores.std() * random.normal(size=len(scores)) > 0, 1.0, -1.0)
    if abs(signs.sum()) == len(signs):
        signs[0] *= -1
    return signs


def degenerate(seed, counts=(2, 3, 6, 12, 30), widths=(1, 2, 3, 8, 40)):
    random = np.random.default_rng(seed)
    count, width = random.choice(counts), random.choice(widths)
    rank = max(1, width // 3)
    points = [
        random.normal(size=(count, width)),
        random.integers(0, 3, (count, width)),
        random.integers(-2, 3, (count, rank)) @ random.integers(-2, 3, (rank, width)),
        random.random((count, width)) < 0.15,
        np.exp(random.normal(size=(count, width))),
    ][seed % 5].astype(float)
    if random.random() < 0.3:
        points = points[random.integers(0, count, count)]
    return points, labelled(points, random, random.choice([0, 0, 0.2, 10])), random


def gaussian(count, width, noise, seed=0):
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, width))
    return points, labelled(points, random, noise)
