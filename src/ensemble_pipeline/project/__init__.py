"""What `kedro run` works with: the configuration, the session and the hooks."""
