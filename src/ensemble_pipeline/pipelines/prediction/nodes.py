from ensemble_pipeline.evaluation import prediction
from ensemble_pipeline.evaluation.prediction import Predicted
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.project.run import active, working
from ensemble_pipeline.reading.sources import Source


def predict(model: Ensemble, source: Source) -> Predicted:
    if not source.files:
        active().terminal.say("scoring_table names no rows, so nothing was predicted.")
        return Predicted()
    with working("Predicting") as bench:
        predicted = prediction.predict(bench, model, source, bench.options.predictions)
    active().terminal.predicted(predicted, model)
    return predicted
