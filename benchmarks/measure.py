"""Run a command, and measure its time and the memory of all its processes."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.metrics import log_loss, roc_auc_score

ROOT = Path(__file__).parents[1]
WORK = Path(os.environ.get("BENCH_WORK", ROOT / "benchmarks" / "work")).resolve()
PEERS = Path(os.environ.get("BENCH_PEERS", ROOT / ".venv-peers")) / "bin" / "python"
ENSEMBLE = Path(sys.executable).with_name("ensemble")


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float


def _summed_pss(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for own in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                memory = own.memory_full_info()
                total += getattr(memory, "pss", memory.uss)
    return total


def read_into_memory(path: Path) -> None:
    """So that no tool's time depends on what the disk's cache happens to hold."""
    with path.open("rb") as file:
        while file.read(2**24):
            pass


@contextmanager
def _on_cores(count: int | None) -> Iterator[None]:
    """For this process too, or the watching of memory would be free only where a core is idle."""
    if not count:
        yield
        return
    own = psutil.Process()
    allowed = own.cpu_affinity()
    own.cpu_affinity(allowed[:count])
    try:
        yield
    finally:
        own.cpu_affinity(allowed)


def measure(*command: object, folder: Path = WORK, cores: int | None = None) -> Cost:
    folder.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true", "SPARK_LOCAL_IP": "127.0.0.1"}
    with (folder / "commands.log").open("a") as log, _on_cores(cores):
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, stdout=log, stderr=log, env=environment
        )
        watched = psutil.Process(process.pid)
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1.5)
            peak = max(peak, _summed_pss(watched))
    if process.returncode:
        raise SystemExit(f"{command} failed; see {folder / 'commands.log'}")
    return Cost(time.perf_counter() - started, peak / 1e9)


def flags(roles: dict[str, str | list[str]]) -> list[str]:
    named = {role: [own] if isinstance(own, str) else own for role, own in roles.items()}
    return [part for role, own in named.items() for name in own for part in (f"--{role}", name)]


def our_probabilities(model: Path, rows: Path) -> np.ndarray:
    measure(ENSEMBLE, "predict", model, rows, "--out", WORK / "predictions.parquet")
    return pd.read_parquet(WORK / "predictions.parquet")["probability"].to_numpy()


def quality(labels: Iterable[bool], probabilities: Iterable[float]) -> dict[str, float]:
    return {"auc": roc_auc_score(labels, probabilities), "logloss": log_loss(labels, probabilities)}


def report(benchmark: str, **figures: object) -> None:
    """Print a result as it comes, and add it to results.jsonl."""
    line = json.dumps(
        {"benchmark": benchmark}
        | {k: round(v, 5) if isinstance(v, float) else v for k, v in figures.items()}
    )
    print(line, flush=True)
    with (WORK / "results.jsonl").open("a") as file:
        print(line, file=file)
