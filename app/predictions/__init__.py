"""Labels and scores for new points."""
