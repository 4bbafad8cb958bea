"""Spark: finding Java, starting a session and running tasks on it."""
