"""STAN-LOC: the clip of a sweep that shows the same view as a query picture."""
