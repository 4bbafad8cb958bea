"""The work of each pipeline, as functions that hand tasks to a runner."""
