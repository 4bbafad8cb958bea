from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.project.run import working
from ensemble_pipeline.training import ensembling
from ensemble_pipeline.training.combine import Combination
from ensemble_pipeline.training.ensembling import OutOfFold
from ensemble_pipeline.training.fitting import Fits
from ensemble_pipeline.training.planning import Plan


def gather_out_of_fold(plan: Plan, fits: Fits) -> OutOfFold:
    with working("Gathering predictions") as bench:
        return ensembling.gather(bench, plan, fits)


def combine(plan: Plan, held_out: OutOfFold) -> Combination:
    with working("Combining") as bench:
        return ensembling.choose_combination(bench, plan, held_out)


def assemble(plan: Plan, fits: Fits, held_out: OutOfFold, combination: Combination) -> Ensemble:
    return ensembling.assemble(plan, fits, held_out, combination)
