"""Whether a model is good, and which labels are wrong."""
