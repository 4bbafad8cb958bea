"""Each does what the command of its name does, with an MLflow run of its own."""

from ensemble_pipeline.catalog.tables import GivenTable
from ensemble_pipeline.operations import measuring, predicting, promoting
from ensemble_pipeline.parameters import Invocation
from ensemble_pipeline.report.terminal import Terminal


def predict(invocation: Invocation, table: GivenTable) -> None:
    """Give each row of the scoring table its probability, by the model that `model` names."""
    predicting.predict(invocation, table, Terminal())


def evaluate(invocation: Invocation, table: GivenTable) -> None:
    """Measure `model` on the test rows, and check those for drift."""
    measuring.evaluate(invocation, table, Terminal())


def compare(invocation: Invocation, table: GivenTable) -> None:
    """Measure `model` and `against` on the test rows, and stop the run unless the first is better."""
    measuring.refuse_unless_better(measuring.compare(invocation, table, Terminal()))


def promote(invocation: Invocation) -> None:
    """Move `alias` to `model`, if it is better on any rows that `if_better` names."""
    promoting.promote(invocation, promoting.gate_files(invocation), Terminal())


def rollback(invocation: Invocation) -> None:
    """Move `alias` back to where it was before its last promotion."""
    promoting.rollback(invocation, Terminal())
