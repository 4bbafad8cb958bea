"""Choose the default recipe's sub-models from evidence, and judge that choice on other tables.

Each candidate is trained once on each table, and its predictions are saved. The choice is then made
on the out-of-fold ones alone. Test rows only judge it, with each table left out of it in turn.
"""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml
from threadpoolctl import threadpool_limits

from benchmarks.measure import ROOT, WORK, report
from benchmarks.tables import is_positive, roles_of
from ensemble_pipeline.cores import local_cores
from ensemble_pipeline.execution.cache import Cache
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.fingerprints import fingerprint
from ensemble_pipeline.launch import SequentialRunner, make_catalog
from ensemble_pipeline.metrics import tally
from ensemble_pipeline.pipelines.wiring import product_pipelines
from ensemble_pipeline.training.combine import Evidence, stack

CANDIDATES = yaml.safe_load((ROOT / "benchmarks" / "candidates.yml").read_bytes())["models"]
_MOST_ROWS = 30_000


class _OneCore:
    workers = 1

    def map(self, function: Callable, tasks: Sequence) -> list:
        return [function(task) for task in tasks]


def _file(folder: Path, name: str) -> Path:
    """It is named by the candidate's settings, so a change to those trains it anew."""
    table = f"{folder.parent.name}-{folder.name}"
    return WORK / "portfolio" / table / f"{name}-{fingerprint(CANDIDATES[name])[:8]}.npz"


def _collect(folder: Path) -> None:
    """Train the candidates whose predictions for a table are not saved yet, on one core."""
    if not (missing := [name for name in CANDIDATES if not _file(folder, name).exists()]):
        return
    logging.disable(logging.INFO)
    roles, recipe = roles_of(folder), ROOT / "benchmarks" / "candidates.yml"
    with TemporaryDirectory() as work, threadpool_limits(1):
        given = {"train": str(folder / "train.csv.gz"), "recipe": str(recipe), "only": missing}
        engine = Engine(_OneCore(), Cache(work))
        catalog = make_catalog(roles | given | {"out": work}, {"engine": engine})
        SequentialRunner().run(product_pipelines()["train"].to_outputs("figures"), catalog)
        model, held_out, figures = map(catalog.load, ("ensemble", "held_out_logits", "figures"))
    test = pd.read_csv(folder / "test.csv.gz", dtype=str, keep_default_na=False)
    test_logits = model.member_logits(model.feature_set.derive(model.frame(test)))
    seconds = {entry.model: entry.figures.get("fit_seconds") for entry in figures.leaderboard}
    for name, validation, on_test in zip(held_out.names, held_out.logits, test_logits, strict=True):
        _file(folder, name).parent.mkdir(parents=True, exist_ok=True)
        saved = {"label": held_out.label, "section": held_out.section, "seconds": seconds[name]}
        np.savez(_file(folder, name), validation=validation, test=on_test, **saved)


@dataclass(frozen=True, eq=False)
class _Table:
    """The saved predictions of every candidate for one table."""

    name: str
    saved: dict[str, dict[str, np.ndarray]]
    test_label: np.ndarray

    @classmethod
    def of(cls, folder: Path) -> "_Table":
        saved = {name: dict(np.load(_file(folder, name))) for name in CANDIDATES}
        return cls(folder.name, saved, is_positive(folder).to_numpy())

    def _evidence(self, names: Sequence[str]) -> Evidence:
        label = self.saved[names[0]]["label"]
        logits = np.array([self.saved[name]["validation"] for name in names])
        return Evidence(logits, label, np.ones(len(label)), "logloss")

    def validation_loss(self, names: Sequence[str]) -> float:
        """The stack's log loss, with each half of the folds scored by weights from the other."""
        some = slice(None, _MOST_ROWS)
        evidence = self._evidence(names).where(some)
        odd = self.saved[names[0]]["section"][some] % 2 == 1
        logits = np.empty(len(odd))
        for half in (odd, ~odd):
            weights, intercept = stack(evidence.where(~half))
            logits[half] = weights @ evidence.logits[:, half] + intercept
        return evidence.loss(logits)

    def test_auc(self, names: Sequence[str]) -> float:
        weights, _ = stack(self._evidence(names))
        logits = weights @ np.array([self.saved[name]["test"] for name in names])
        return tally(logits, self.test_label, np.ones(len(logits))).auc


@cache
def _loss(table: _Table, names: frozenset[str]) -> float:
    return table.validation_loss(sorted(names))


def _mean_loss(tables: Sequence[_Table], chosen: list[str], added: str) -> float:
    """The geometric mean, in which every table counts alike."""
    return float(np.exp(np.mean([np.log(_loss(t, frozenset([*chosen, added]))) for t in tables])))


def _choose(tables: Sequence[_Table], size: int) -> list[str]:
    """Add, one after another, the candidate that lowers the out-of-fold loss most."""
    chosen: list[str] = []
    while len(chosen) < size:
        others = [name for name in CANDIDATES if name not in chosen]
        chosen.append(min(others, key=partial(_mean_loss, tables, chosen)))
    return chosen


def portfolio(folders: Sequence[Path], size: int) -> None:
    by_size = sorted(folders, key=lambda folder: -(folder / "train.csv.gz").stat().st_size)
    with ProcessPoolExecutor(local_cores()) as pool:
        list(pool.map(_collect, by_size))
    tables = [_Table.of(folder) for folder in folders]
    order = _choose(tables, len(CANDIDATES))
    for place, name in enumerate(order):
        seconds = float(np.mean([table.saved[name]["seconds"] for table in tables]))
        loss = _mean_loss(tables, order[:place], name)
        report("portfolio", place=place + 1, model=name, validation_logloss=loss, seconds=seconds)
    aucs = []
    for table in tables:
        aucs.append(table.test_auc(_choose([own for own in tables if own is not table], size)))
        report("portfolio", left_out=table.name, auc=aucs[-1])
    report("portfolio", left_out="each in turn", size=size, mean_auc=float(np.mean(aucs)))
