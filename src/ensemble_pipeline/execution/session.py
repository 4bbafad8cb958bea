"""One Spark context for the process: quiet, and bound to loopback unless the master is remote."""

import atexit
import logging
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from ensemble_pipeline.cores import local_cores
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution.java import java_home
from ensemble_pipeline.process import variable_defaults, variables_restored

if TYPE_CHECKING:
    from pyspark import SparkContext

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# The JVM only schedules, so it starts fastest and smallest without its optimising compiler.
_SMALL_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms128m -XX:-UsePerfData"
_MASTER_LINE = re.compile(r"^[ \t]*spark\.master[ \t=:]+(\S+)", re.MULTILINE)
_SET_BY_PYSPARK = ("SPARK_AUTH_SOCKET_TIMEOUT", "SPARK_BUFFER_SIZE")
_lock = threading.Lock()
_ours: list["SparkContext"] = []


def _users_context() -> "SparkContext | None":
    """The context that the user's program started, or ours once it has a SparkSession on it."""
    if "pyspark" not in sys.modules:
        return None
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    active = SparkContext._active_spark_context
    if active not in _ours or SparkSession._instantiatedSession is not None:
        return active
    return None


def _defaults_file() -> Path:
    if folder := os.environ.get("SPARK_CONF_DIR"):
        return Path(folder, "spark-defaults.conf")
    from pyspark.find_spark_home import _find_spark_home

    return Path(_find_spark_home(), "conf", "spark-defaults.conf")


def configured_master() -> str | None:
    """The master in Spark's own settings. The JVM cannot be asked: how it starts depends on this."""
    with _lock:
        if _users_context() is not None:
            return None
    arguments = shlex.split(os.environ.get("PYSPARK_SUBMIT_ARGS", ""))
    if "--master" in arguments[:-1]:
        return arguments[arguments.index("--master") + 1]
    defaults = _defaults_file()
    named = _MASTER_LINE.findall(defaults.read_text(errors="replace")) if defaults.is_file() else []
    return named[-1].replace("\\", "") if named else None


def with_retries(master: str | None) -> str:
    """`local[n]` gives up on a task's first failure, and `local[n,3]` does not."""
    if not (local := re.fullmatch(r"local(?:\[(\d+|\*)\])?", master or "local[*]")):
        return str(master)
    return f"local[{local_cores() if local[1] == '*' else local[1] or 1},3]"


def on_this_machine(master: str | None) -> bool:
    return bool(re.match(r"local|\w+://(127\.|localhost)", master or "local"))


def require_shared_work(master: str | None, work: str | None) -> None:
    if work is None and not on_this_machine(master):
        raise UserError(
            f"the Spark master {master} is a cluster. "
            "Pass --work with a folder or an s3:// URL that its executors share."
        )


def _settings(master: str) -> dict[str, str]:
    settings = {
        "spark.app.name": "ensemble-pipeline",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # Otherwise a long task that has just started is not counted as running for some 10 s.
        "spark.ui.liveUpdate.period": "0",
        "spark.driver.maxResultSize": "0",
        "spark.python.daemon.module": "ensemble_pipeline.execution.daemon",
        "spark.sql.session.timeZone": "UTC",
    }
    if on_this_machine(master):
        settings |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    if master.startswith("local["):
        # Python workers then talk to the JVM through files, which is quicker than TCP for small jobs.
        settings["spark.python.unix.domain.socket.enabled"] = str(
            len(tempfile.gettempdir()) < 50
        ).lower()
    return settings | {f"spark.executorEnv.{name}": value for name, value in ONE_THREAD.items()}


def _variables(master: str) -> dict[str, str]:
    """What PySpark takes only from the environment, as it starts."""
    variables = {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_SUBMIT_OPTS": _SMALL_JVM,
        "SPARK_LAUNCHER_OPTS": _SMALL_JVM,
    }
    if on_this_machine(master):
        variables["SPARK_LOCAL_IP"] = "127.0.0.1"
    return variables


def _launch() -> None:
    from pyspark import SparkConf, SparkContext
    from pyspark.java_gateway import launch_gateway

    log_file = Path(os.environ.get("ENSEMBLE_SPARK_LOG", os.devnull))
    with variables_restored("JAVA_HOME"), log_file.open("a") as log:
        os.environ["JAVA_HOME"] = str(java_home())
        gateway = launch_gateway(SparkConf(), {"stdout": log, "stderr": subprocess.STDOUT})
    SparkContext._ensure_initialized(gateway=gateway)
    atexit.register(stop)


def _new_context(master: str) -> "SparkContext":
    from pyspark import SparkConf, SparkContext

    if SparkContext._gateway is None:
        _launch()
    conf = SparkConf().setMaster(master)
    for key, value in _settings(master).items():
        # spark-submit fills these two in itself. For the rest, the user's spark-defaults.conf wins.
        if key in ("spark.ui.showConsoleProgress", "spark.app.name") or not conf.contains(key):
            conf.set(key, value)
    return SparkContext(conf=conf)


def start(master: str | None) -> "SparkContext":
    """A context that the user's own program works with is used as it is."""
    from pyspark import SparkContext

    wanted = with_retries(master)
    with _lock:
        if (users := _users_context()) is not None:
            return users
        if (active := SparkContext._active_spark_context) is not None:
            if active.master == wanted:
                return active
            active.stop()
        try:
            with variable_defaults(_variables(wanted)), variables_restored(*_SET_BY_PYSPARK):
                _ours[:] = [_new_context(wanted)]
        except UserError:
            raise
        except Exception as error:  # Py4J and PySpark share no base class.
            cause = next((line for line in str(error).splitlines()[1:] if line), str(error)).strip(
                ": "
            )
            raise UserError(
                f"Spark did not start with the master {master or wanted} ({cause}). Check the address; "
                "ENSEMBLE_SPARK_LOG=spark.log keeps Spark's own log."
            ) from None
        return _ours[0]


def stop() -> None:
    """The JVM exits when its input closes, and its Python workers when theirs does."""
    from pyspark import SparkContext

    # Py4J may be freeing an object as the JVM goes, and would log that as an error.
    logging.root.addFilter(lambda record: "py4j" not in record.pathname)
    for context in _ours:  # Its accumulator server would print a traceback as the JVM goes.
        server = getattr(context, "_accumulatorServer", None)
        if server is not None:
            server.handle_error = lambda *_: None
    process = getattr(SparkContext._gateway, "proc", None)
    if process is not None and process.poll() is None:
        process.stdin.close()
        try:
            process.wait(5)
        except subprocess.TimeoutExpired:
            process.kill()
