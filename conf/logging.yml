# The terminal shows progress bars and results. ENSEMBLE_VERBOSE=1 lets Kedro's own log through.
version: 1
disable_existing_loggers: false
handlers:
  console:
    class: logging.StreamHandler
    stream: ext://sys.stderr
loggers:
  kedro:
    level: INFO
    handlers: [console]
    propagate: false
  kedro.framework.project:
    level: WARNING
