"""Ctrl-C at the moments when a plain KeyboardInterrupt would do harm, or be lost."""

import pytest

from tests.support import command, people, recipe_file, runs_in

IMPORTS = """
import atexit, os, signal, sys, time, weakref
from ensemble_pipeline.project.exits import short_errors
from ensemble_pipeline.project.interrupts import interrupts

def ctrl_c(*_):
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.01)
"""
TRAIN_WITH_CTRL_C_IN_LOGGING = """
from ensemble_pipeline.commands.main import ensemble
from ensemble_pipeline.project import telling

log = telling.log_results
telling.log_results = lambda *given: (ctrl_c(), log(*given))
ensemble(sys.argv[1:])
"""


def test_a_model_that_is_in_place_gets_its_finished_run(workplace):
    data, recipe = workplace.write(people()), recipe_file(workplace.folder)
    arguments = "train", data, "--label", "y", "--out", "out", "--recipe", recipe
    done = command("python", "-c", IMPORTS + TRAIN_WITH_CTRL_C_IN_LOGGING, *arguments)
    assert "Press Ctrl-C again" in done.stderr
    assert {run.info.status for run in runs_in(workplace.folder)[1]} == {"FINISHED"}


@pytest.mark.parametrize(
    ("steps", "printed"),
    [
        ("interrupts.hold(); ctrl_c(); print('saved'); ctrl_c(); print('on')", "saved\n"),
        (
            "interrupts.hold(); ctrl_c(); print('saved'); interrupts.release(); time.sleep(9)",
            "saved\n",
        ),
        ("watcher = weakref.ref(set(), ctrl_c); time.sleep(9); print('on')", ""),
        ("atexit.register(ctrl_c)", ""),
    ],
    ids=["twice", "before the next node", "in a finaliser", "in an exit handler"],
)
def test_ctrl_c_ends_a_command_without_a_traceback(steps, printed):
    done = command("python", "-c", f"{IMPORTS}\nwith short_errors(): {steps}", status=130)
    assert done.stdout == printed
    assert "Traceback" not in done.stderr
