"""scikit-learn's interface to the same pipelines."""

import tempfile
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from ensemble_pipeline import limits
from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.errors import UserError, listing, quote
from ensemble_pipeline.launch import launch
from ensemble_pipeline.model.saving import load_model
from ensemble_pipeline.parameters import is_recipe_key
from ensemble_pipeline.recipes.changes import parse_assignments
from ensemble_pipeline.schema.labels import decide_label
from ensemble_pipeline.schema.names import lies_within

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


def _names(classes: Any) -> list[str]:
    """The classes as text, or their places if a file could not tell them apart, as with `NA`."""
    names = [str(own).strip() for own in classes]
    try:
        decide_label(_LABEL, Counter(names), None)
    except UserError:
        return ["0", "1"]
    return names


def _shares(importance: Mapping[str, float], columns: list[str]) -> Floats:
    """Of each column in the whole importance. One of records has that of all its fields."""
    place = {name: j for j, name in enumerate(columns)}
    sizes = np.zeros(len(columns))
    for name, size in importance.items():
        holders = (
            j for j, own in enumerate(columns) if own.strip() == name or lies_within(name, own)
        )
        if (j := place[name] if name in place else next(holders, None)) is not None:
            sizes[j] += size
    return sizes / (sizes.sum() or 1)


class EnsembleClassifier(ClassifierMixin, BaseEstimator):
    """Parameters are the options of `ensemble train`. With `out`, the run's files are kept there.

    `set` maps dotted keys of the recipe to values, and `set_params` takes those keys too. `label`
    names the outcome's column, which `validation` and `test` (frames or files) then have.

    After `fit`, `model_` is the ensemble, `leaderboard_` its leaderboard, and `feature_importances_`
    each column's share of the effects that explain rows. What the command would
    warn of, such as a column that gives the label away, `fit` raises as a UserWarning.
    """

    def __init__(
        self,
        recipe: str = "auto",
        *,
        set: Mapping[str, Any] | Sequence[str] | None = None,
        time_limit: float | None = None,
        metric: str = "logloss",
        label: str | None = None,
        positive: Any = None,
        id: str | None = None,
        group: str | None = None,
        time: str | None = None,
        weight: str | None = None,
        drop: Sequence[str] = (),
        categorical: Sequence[str] = (),
        number: Sequence[str] = (),
        text: Sequence[str] = (),
        validation: Any = None,
        test: Any = None,
        only: Sequence[str] = (),
        encoding: str = "utf-8",
        decimal: str | None = None,
        dates: str | None = None,
        sheet: str | None = None,
        master: str | None = None,
        work: str | None = None,
        seed: int = 0,
        out: str | None = None,
        derive: Mapping[str, str] | Sequence[str] | None = None,
        monotone: Mapping[str, str] | Sequence[str] | None = None,
        threshold: float | None = None,
        top: float | None = None,
        recall: float | None = None,
        cost: str | tuple[float, float] | None = None,
        sample: float | None = None,
    ) -> None:
        self.recipe, self.set, self.time_limit, self.metric = recipe, set, time_limit, metric
        self.label, self.positive, self.validation, self.test = label, positive, validation, test
        self.id, self.group, self.time, self.weight = id, group, time, weight
        self.drop, self.categorical, self.number, self.text = drop, categorical, number, text
        self.encoding, self.decimal, self.dates, self.sheet = encoding, decimal, dates, sheet
        self.master, self.work, self.seed, self.out = master, work, seed, out
        self.only, self.derive, self.monotone, self.sample = only, derive, monotone, sample
        self.threshold, self.top, self.recall, self.cost = threshold, top, recall, cost

    def set_params(self, **params: Any) -> Self:
        """A key of the recipe is written with dots or, as is usual in scikit-learn, with `__`."""
        own = self.get_params(deep=False)
        keys = {key: key.replace("__", ".") if "." not in key else key for key in params}
        changes = {key for key in params if key not in own and is_recipe_key(keys[key])}
        super().set_params(**{key: params[key] for key in params if key not in changes})
        if changes:
            added = {keys[key]: params[key] for key in params if key in changes}
            self.set = parse_assignments(self.set) | added
        return self

    def _positive_place(self, classes: Any, counts: Any) -> int:
        """The second class, as in scikit-learn, where the command might take the rarer."""
        if self.positive is None:
            names = _names(classes)
            commands = decide_label(_LABEL, Counter(dict(zip(names, counts, strict=True))), None)
            options = (self.monotone, self.threshold, self.top, self.recall, self.cost)
            if commands.positive != names[1] and any(options):
                raise UserError(
                    f"a decision rule or a direction could be meant for either of {listing(classes)}. "
                    "Name the class in positive=."
                )
            return 1
        for place, value in enumerate(classes):
            if self.positive in (value, str(value)):
                return place
        raise UserError(f"positive: {quote(self.positive)} is not among {listing(classes)}.")

    def _other_tables(self, given: dict[str, Any]) -> dict[str, pd.DataFrame]:
        """Take any frames out of the parameters."""
        frames = {}
        for name in ("validation", "test"):
            if given[name] is None or isinstance(given[name], Mapping):
                continue
            if self.label is None:
                raise UserError(f"{name}: pass label= with the name of the outcome's column.")
            if isinstance(given[name], pd.DataFrame):
                frames[f"{name}_table"] = _frame(given.pop(name))
            elif isinstance(given[name], PathLike):
                given[name] = str(given[name])
        return frames

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Without `y`, the outcome is the column of `X` that `label` names."""
        rows = _frame(X)
        if self.label in rows.columns:
            y, rows = rows[self.label] if y is None else y, rows.drop(columns=self.label)
        if y is None:
            raise UserError("fit requires y to be passed, or label= to name a column of X.")
        check_consistent_length(rows, y, sample_weight, groups)
        labels = column_or_1d(y)
        known = ~pd.isna(labels)
        classes, places, counts = np.unique(labels[known], return_inverse=True, return_counts=True)
        if len(classes) != 2:
            raise UserError(f"y must hold exactly two classes, but holds {listing(classes)}.")
        positive = self._positive_place(classes, counts)
        table, given = rows.copy(deep=False), self.get_params(deep=False)
        if self.label is None:
            names, cells = _names(classes), np.full(len(labels), None)
            cells[known] = np.array(names, object)[places]
            table[_LABEL] = cells
            given |= {"label": _LABEL, "positive": names[positive]}
        else:
            table[self.label], given["positive"] = labels, str(classes[positive])
        for role, column, values in (("weight", _WEIGHT, sample_weight), ("group", _GROUP, groups)):
            if values is not None:
                table[column], given[role] = np.asarray(values), column
        frames = self._other_tables(given) | {"train_table": table}
        with tempfile.TemporaryDirectory(prefix="ensemble-") as scratch:
            out = str(self.out or scratch)
            given |= {"out": out, "recipe": str(self.recipe)}
            results, run_warnings = launch("train", given, frames, silent=True)
            self.model_, self.leaderboard_ = load_model(out), pd.read_csv(f"{out}/leaderboard.csv")
        self.classes_, self.n_features_in_ = classes, rows.shape[1]
        self.feature_names_in_ = np.asarray(rows.columns, object)
        self.feature_importances_ = _shares(results.importance, list(rows.columns))
        self._columns = [0, 1] if positive else [1, 0]
        for text in run_warnings:
            warnings.warn(text, stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`, whichever is the positive one."""
        check_is_fitted(self)
        if sparse.issparse(X):
            return self._sparse_proba(X.tocsr())[:, self._columns]
        is_records = isinstance(X, list) and X and isinstance(X[0], dict)
        return self.model_.predict_proba(X if is_records else _frame(X))[:, self._columns]

    def _sparse_proba(self, rows: Any) -> Floats:
        step = _DENSE_CELLS_AT_ONCE // max(rows.shape[1], 1) + 1
        starts = range(0, max(rows.shape[0], 1), step)
        return np.vstack([self.model_.predict_proba(_frame(rows[at : at + step])) for at in starts])

    def predict(self, X: Any) -> Any:
        """By the decision rule or, without one, the likelier class."""
        probabilities, (negative, positive) = self.predict_proba(X), self._columns
        if (decision := self.model_.decision) is None:
            return self.classes_[probabilities.argmax(axis=1)]
        flagged = probabilities[:, positive] >= decision.threshold
        return self.classes_[np.where(flagged, positive, negative)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        return tags
