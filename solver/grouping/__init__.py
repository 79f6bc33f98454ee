"""Grouping without labels: by a criterion (k-means), adaptively (leaders), and hierarchically."""

from solver.grouping.hierarchy import hierarchical
from solver.grouping.kmeans import kmeans
from solver.grouping.leader import leader
from solver.grouping.result import Grouping

__all__ = ["Grouping", "hierarchical", "kmeans", "leader"]
