"""What a model makes of rows: figures, intervals, leaks, importance and predictions."""
