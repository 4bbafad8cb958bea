"""The project's catalog, in which a dataset exists only while it is current."""

from functools import cached_property
from typing import Any

from kedro.framework.context import CatalogCommandsMixin
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline

from ensemble_pipeline.catalog.ledger import Ledger
from ensemble_pipeline.catalog.published import PredictionsDataset
from ensemble_pipeline.catalog.tables import TABLES
from ensemble_pipeline.evaluation.prediction import Predicted


class ProjectCatalog(DataCatalog, CatalogCommandsMixin):
    """`--only-missing-outputs` skips a node whose outputs exist, whatever they were made from.

    `made` names the datasets that the product's nodes make, and those that a user's nodes make from
    them. All others are left to Kedro.
    """

    made: frozenset[str] = frozenset()

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self)

    def follow(self, pipeline: Pipeline) -> None:
        for node in pipeline.nodes:
            if self.made.intersection(node.inputs):
                self.made |= set(node.outputs) - set(TABLES)

    def _start_spark_for(self, ds_name: str) -> None:
        """A Spark dataset then joins the engine's session, and starts none of its own."""
        if "spark" in type(self.get(ds_name)).__module__.lower():
            _ = self.load("engine").runner.context

    def load(self, ds_name: str, version: str | None = None) -> Any:
        self._start_spark_for(ds_name)
        return super().load(ds_name, version)

    def exists(self, ds_name: str) -> bool:
        self._start_spark_for(ds_name)
        if not super().exists(ds_name):
            return False
        return ds_name not in self.made or not self.ledger.stale_because(ds_name)

    def save(self, ds_name: str, data: Any) -> None:
        """Predictions go to any other kind of dataset as a frame."""
        if isinstance(data, Predicted) and not isinstance(self[ds_name], PredictionsDataset):
            if not data.source.files:
                return
            data = data.frame()
        self._start_spark_for(ds_name)
        super().save(ds_name, data)
