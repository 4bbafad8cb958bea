"""scikit-learn's interface to the same pipelines."""

import tempfile
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from ensemble_pipeline import limits
from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.errors import UserError, listing
from ensemble_pipeline.launch import launch
from ensemble_pipeline.model.saving import load_model

_LABEL, _WEIGHT, _GROUP = "(label)", "(weight)", "(group)"
_DENSE_CELLS_AT_ONCE = 10_000_000


def _frame(rows: Any) -> pd.DataFrame:
    if sparse.issparse(rows):
        if rows.shape[1] > limits.COLUMNS:
            raise UserError(
                f"X has {rows.shape[1]:,} columns, and the limit is {limits.COLUMNS:,}. Select fewer."
            )
        rows = rows.toarray()
    return (rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows)).rename(columns=str)


class EnsembleClassifier(ClassifierMixin, BaseEstimator):
    """Parameters are the options of `ensemble train`. With `out`, the run's files are kept there.

    After `fit`, `model_` is the ensemble and `leaderboard_` its leaderboard. What the command would
    warn of, such as a column that gives the label away, `fit` raises as a UserWarning.
    """

    def __init__(
        self,
        recipe: str = "auto",
        *,
        time_limit: float | None = None,
        metric: str = "logloss",
        id: str | None = None,
        group: str | None = None,
        time: str | None = None,
        drop: Sequence[str] = (),
        categorical: Sequence[str] = (),
        number: Sequence[str] = (),
        only: Sequence[str] = (),
        master: str | None = None,
        work: str | None = None,
        seed: int = 0,
        out: str | None = None,
    ) -> None:
        self.recipe, self.time_limit, self.metric = recipe, time_limit, metric
        self.id, self.group, self.time = id, group, time
        self.drop, self.categorical, self.number, self.only = drop, categorical, number, only
        self.master, self.work, self.seed, self.out = master, work, seed, out

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        check_consistent_length(X, y, sample_weight, groups)
        labels = column_or_1d(y)
        known = ~pd.isna(labels)
        classes = np.unique(labels[known])
        if len(classes) != 2:
            raise UserError(f"y must hold exactly two classes, but holds {listing(classes)}.")
        rows = _frame(X)
        table, given = rows.copy(deep=False), self.get_params() | {"label": _LABEL, "positive": "1"}
        table[_LABEL] = np.nan
        table.loc[known, _LABEL] = (labels[known] == classes[1]).astype(float)
        for role, column, values in (("weight", _WEIGHT, sample_weight), ("group", _GROUP, groups)):
            if values is not None:
                table[column], given[role] = np.asarray(values), column
        with tempfile.TemporaryDirectory(prefix="ensemble-") as scratch:
            out = str(self.out or scratch)
            given |= {"out": out, "recipe": str(self.recipe)}
            run_warnings = launch("train", given, {"train_table": table}, silent=True)
            self.model_, self.leaderboard_ = load_model(out), pd.read_csv(f"{out}/leaderboard.csv")
        self.classes_, self.n_features_in_ = classes, rows.shape[1]
        self.feature_names_in_ = np.asarray(rows.columns, object)
        for text in run_warnings:
            warnings.warn(text, stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        if sparse.issparse(X):
            return self._sparse_proba(X.tocsr())
        return self.model_.predict_proba(
            X if isinstance(X, list) and X and isinstance(X[0], dict) else _frame(X)
        )

    def _sparse_proba(self, rows: Any) -> Floats:
        step = _DENSE_CELLS_AT_ONCE // max(rows.shape[1], 1) + 1
        starts = range(0, max(rows.shape[0], 1), step)
        return np.vstack([self.model_.predict_proba(_frame(rows[at : at + step])) for at in starts])

    def predict(self, X: Any) -> Any:
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        return tags
