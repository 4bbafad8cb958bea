"""Write a run's results to the output folder, then to MLflow and the terminal."""

from pathlib import Path

from ensemble_pipeline.evaluation.results import Results
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.project.output import OUTPUTS, publish, staging
from ensemble_pipeline.project.run import Run
from ensemble_pipeline.recipes.files import dump_recipe
from ensemble_pipeline.report.tables import write_leaderboard, write_out_of_fold
from ensemble_pipeline.tracking.packaging import write_model
from ensemble_pipeline.tracking.records import log_results
from ensemble_pipeline.training.ensembling import OutOfFold


def publish_run(run: Run, model: Ensemble, results: Results, held_out: OutOfFold) -> None:
    from ensemble_pipeline.report.page import render_report  # Matplotlib is slow to import.
    from ensemble_pipeline.report.plots import draw

    out, terminal = Path(run.bench.options.out).expanduser(), run.terminal
    with terminal.working("Saving", lambda: (0, 0)), staging(out) as draft:
        write_model(model, draft / "model")
        write_leaderboard(results, draft / "leaderboard.csv")
        write_out_of_fold(results, held_out, draft / "out_of_fold.parquet")
        (draft / "recipe.yml").write_text(dump_recipe(results.recipe), "utf-8")
        (draft / "report.html").write_text(render_report(results), "utf-8")
        (draft / "roc.png").write_bytes(draw("ROC", results.test.tallies or results.tallies, "png"))
        publish(draft, out)
        # The out-of-fold file holds the user's ids and labels, so it stays on their disk.
        logged = [out / name for name in OUTPUTS if name != "out_of_fold.parquet"]
        run.track(lambda tracker: log_results(tracker, results, [*logged, draft / "roc.png"]))
    terminal.leaderboard(results)
    run.warn(*results.warnings)
    terminal.say(f"Model:   {out / 'model'}\nReport:  {out / 'report.html'}")
    run.track(lambda tracker: terminal.tracked(tracker.run_id, tracker.uri, tracker.link))
