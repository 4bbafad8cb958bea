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
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ensemble_pipeline.cores import local_cores
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution.java import class_archive, find_java, java_home
from ensemble_pipeline.process import variable_defaults, variables_restored

if TYPE_CHECKING:
    from pyspark import SparkContext

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# A worker frees and takes the same arrays for each block. Memory that it gave back to the system
# in between would have to be cleared again, which takes up to a fifth of a task's time.
_KEPT_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**27),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
# The JVM only schedules, so it starts fastest and smallest without its optimising compiler.
SMALL_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms128m -XX:-UsePerfData"
_SET_BY_PYSPARK = ("SPARK_AUTH_SOCKET_TIMEOUT", "SPARK_BUFFER_SIZE")
_starting_ahead: list[threading.Thread] = []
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


def _configured(name: str) -> str | None:
    """One of spark-submit's options, from its arguments or from spark-defaults.conf."""
    arguments = shlex.split(os.environ.get("PYSPARK_SUBMIT_ARGS", ""))
    if f"--{name}" in arguments[:-1]:
        return arguments[arguments.index(f"--{name}") + 1]
    defaults = _defaults_file()
    text = defaults.read_text(errors="replace") if defaults.is_file() else ""
    named = re.findall(rf"^[ \t]*spark\.{name}[ \t=:]+(\S+)", text, re.MULTILINE)
    return named[-1].replace("\\", "") if named else None


def configured_master() -> str | None:
    """The master in Spark's own settings. The JVM cannot be asked: how it starts depends on this."""
    if (master := _configured("master")) is None:
        return None
    with _lock:
        return master if _users_context() is None else None


def no_connect(sign: str, remedy: str) -> UserError:
    return UserError(
        f"{sign}. Spark Connect, and so serverless Spark, is not supported, since it cannot run "
        f"the tasks of a SparkContext. {remedy}."
    )


def refuse_connect(master: str | None) -> None:
    """Its address is not shown, since it may hold a token."""
    if (master or "").startswith("sc://"):
        raise no_connect(
            "the master is an sc:// address", "Name a master such as spark://host:7077"
        )
    if "SPARK_CONNECT_MODE_ENABLED" in os.environ and "SPARK_LOCAL_REMOTE" not in os.environ:
        raise no_connect(
            "this program has a Spark Connect session", "Use classic compute, or another process"
        )
    if os.environ.get("SPARK_REMOTE") and not master:
        raise no_connect("SPARK_REMOTE is set", "Pass --master with a cluster, or 'local[*]'")
    if _configured("remote"):
        raise no_connect("spark.remote is set", "Remove it, and name any cluster with --master")


def with_retries(master: str | None) -> str:
    """`local[n]` gives up on a task's first failure, and `local[n,3]` does not."""
    if not (local := re.fullmatch(r"local(?:\[(\d+|\*)\])?", master or "local[*]")):
        return str(master)
    return f"local[{local_cores() if local[1] == '*' else local[1] or 1},3]"


def is_embedded(master: str | None) -> bool:
    return bool(re.match(r"local(\[|$)", master or "local"))


def on_this_machine(master: str | None) -> bool:
    return bool(re.match(r"local|\w+://(127\.|localhost)", master or "local"))


def check_master(master: str | None, work: str | None) -> None:
    refuse_connect(master)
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
    variables = ONE_THREAD | _KEPT_MEMORY
    return settings | {f"spark.executorEnv.{name}": value for name, value in variables.items()}


def _variables(master: str) -> dict[str, str]:
    """What PySpark takes only from the environment, as it starts."""
    variables = {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_SUBMIT_OPTS": SMALL_JVM,
        "SPARK_LAUNCHER_OPTS": SMALL_JVM,
    }
    if (archive := class_archive()).is_file():
        variables["SPARK_SUBMIT_OPTS"] += f' "-XX:SharedArchiveFile={archive}"'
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


def _start_thread(target: Callable[[], None], *, daemon: bool) -> None:
    _starting_ahead.append(thread := threading.Thread(target=target, daemon=daemon))
    thread.start()


def start_ahead(master: str | None) -> None:
    """Start Spark on this machine and its workers, for a command that has its imports before it."""
    import pyspark.java_gateway  # noqa: F401 (two threads that import one package can both fail)

    master = master or configured_master()
    refuse_connect(master)

    def wake_workers(context: "SparkContext") -> None:
        with suppress(Exception):  # The command may have ended meanwhile.
            context.range(context.defaultParallelism).count()

    def begin() -> None:
        with suppress(Exception):  # The run will meet it again.
            _start_thread(partial(wake_workers, start(master)), daemon=True)

    if is_embedded(master) and find_java():  # A mistake should not wait for Java to be installed.
        _start_thread(begin, daemon=False)


def wait_for_start_ahead() -> bool:
    """Returns whether there was any."""
    started = bool(_starting_ahead)
    while _starting_ahead:
        _starting_ahead.pop(0).join()
    return started


def is_not_py4js(record: logging.LogRecord) -> bool:
    """Py4J writes a traceback to the root logger when Ctrl-C or the JVM's end meets one of its calls."""
    return Path(record.pathname).parent.name != "py4j"


def dismiss() -> "subprocess.Popen[bytes] | None":
    """The JVM exits when its input closes, and its Python workers when theirs does."""
    from pyspark import SparkContext

    logging.root.addFilter(partial(is_not_py4js))  # A copy, which the end of a quiet run leaves on.
    for context in _ours:  # Its accumulator server would print a traceback as the JVM goes.
        server = getattr(context, "_accumulatorServer", None)
        if server is not None:
            server.handle_error = lambda *_: None
    if process := getattr(SparkContext._gateway, "proc", None):
        process.stdin.close()
    return process


def stop(patience: float = 5) -> bool:
    """Wait for the JVM to end. False if it had to be killed."""
    if process := dismiss():
        try:
            process.wait(patience)
        except subprocess.TimeoutExpired:
            process.kill()
            return False
    return True
