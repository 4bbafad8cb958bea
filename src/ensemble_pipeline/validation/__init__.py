"""Which rows each fit learns from, and which rows judge it."""
