"""The selected features, the leaderboard, a sweep and the out-of-fold predictions, as frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ensemble_pipeline.evaluation.leaderboard import Entry
from ensemble_pipeline.evaluation.sweep import Sweep
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.subsets import Ranking, Subset
from ensemble_pipeline.metrics import sigmoid
from ensemble_pipeline.recipes.recipe import ENSEMBLE
from ensemble_pipeline.report.predictions import inert
from ensemble_pipeline.training.combine import Combination
from ensemble_pipeline.training.ensembling import OutOfFold

_ABOUT = ("model", "learner", "structure", "feature_count", "chunk_count")


def selection_frame(
    feature_set: FeatureSet, subsets: Mapping[str, Subset], rankings: Sequence[Ranking]
) -> pd.DataFrame:
    """A row for each feature of each subset in each fold, and whether KBest and RFE kept it."""
    rows = []
    for name, subset in subsets.items():
        for fold, ranking in enumerate(rankings):
            kbest, rfe = map(set, ranking.best(subset))
            for j in ranking.select(subset):
                rows.append((name, fold, feature_set.features[j].name, j in kbest, j in rfe))
    return pd.DataFrame(rows, columns=["subset", "fold", "feature", "kbest", "rfe"])


def leaderboard_frame(leaderboard: Sequence[Entry]) -> pd.DataFrame:
    """Only names that a recipe has checked go in, so no cell can start a spreadsheet's formula."""
    rows = [{key: getattr(entry, key) for key in _ABOUT} | entry.figures for entry in leaderboard]
    return pd.DataFrame(rows).assign(status=[str(entry.status) for entry in leaderboard])


def sweep_frame(sweep: Sweep) -> pd.DataFrame:
    """Each setting's values, and the top row of its leaderboard with its gap to the first setting."""
    rows = []
    for outcome in sweep.outcomes:
        varied = {key: inert(outcome.varied.get(key)) for key in sweep.keys}
        top = leaderboard_frame(outcome.leaderboard).drop(columns="status").iloc[0].to_dict()
        top.pop("pooling_strength", None)
        status = "saved" if outcome is sweep.best else "not saved"
        status += "; short of time" if outcome.hurried else ""
        rows.append(
            varied | top | outcome.gaps | {"verdict": sweep.verdict(outcome), "status": status}
        )
    return pd.DataFrame(rows)


def out_of_fold_frame(held_out: OutOfFold, combination: Combination) -> pd.DataFrame:
    columns: dict[str, Any] = {
        "row": held_out.number.astype("int64"),
        "fold": held_out.fold.astype("int32"),
        "label": held_out.label.astype("int8"),
        ENSEMBLE: sigmoid(combination.held_out),
    }
    models = zip(held_out.names, sigmoid(held_out.logits), strict=True)
    for name, cells in (*models, *held_out.typed.items()):
        while name in columns:
            name += "_"
        columns[name] = cells
    return pd.DataFrame(columns)
