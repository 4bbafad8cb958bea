from ensemble_pipeline.evaluation import scoring
from ensemble_pipeline.evaluation.results import Results, evaluate
from ensemble_pipeline.evaluation.scoring import Assessment
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.pipelines.features.describing import Description
from ensemble_pipeline.project.publishing import publish_run
from ensemble_pipeline.project.run import active, working
from ensemble_pipeline.table.ingestion import TableSummary
from ensemble_pipeline.table.parts import Table
from ensemble_pipeline.training.combine import Combination
from ensemble_pipeline.training.ensembling import OutOfFold
from ensemble_pipeline.training.fitting import Fits
from ensemble_pipeline.training.planning import Plan


def score_test_rows(ensemble: Ensemble, test: Table) -> Assessment:
    with working("Scoring the test rows") as bench:
        return scoring.assess(bench, ensemble, test)


def rank_columns(ensemble: Ensemble, training: Table) -> dict[str, float]:
    with working("Ranking the columns") as bench:
        return scoring.importance(bench, ensemble, training)


def rank_models(
    summary: TableSummary,
    description: Description,
    plan: Plan,
    fits: Fits,
    held_out: OutOfFold,
    combination: Combination,
    test: Assessment,
    importance: dict[str, float],
) -> Results:
    metric = active().bench.options.metric
    return evaluate(
        summary, description, plan, fits, held_out, combination, test, importance, metric
    )


def publish(ensemble: Ensemble, results: Results, held_out: OutOfFold) -> Ensemble:
    model = ensemble.pruned()
    publish_run(active(), model, results, held_out)
    return model
