# Kedro applies a logging configuration as it is imported. Any but an incremental one would close
# every handler in the process.
version: 1
incremental: true
