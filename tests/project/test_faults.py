"""Nothing is lost when a run is killed, interrupted, doubled or cut off from MLflow."""

import errno
import os
import shutil
import signal
import subprocess
from unittest.mock import Mock

import psutil
import pytest
from numpy.testing import assert_allclose
from py4j.java_gateway import GatewayClient
from py4j.protocol import Py4JNetworkError

import ensemble_pipeline
from ensemble_pipeline import UserError
from ensemble_pipeline.catalog import published
from ensemble_pipeline.catalog.output import claim
from ensemble_pipeline.execution.cluster import Cluster
from ensemble_pipeline.project.exits import short_errors
from ensemble_pipeline.project.hooks import RunHooks
from ensemble_pipeline.project.interrupts import interrupts
from ensemble_pipeline.project.quiet import quiet
from ensemble_pipeline.tracking.packaging import write_model
from ensemble_pipeline.tracking.tracker import Tracker
from ensemble_pipeline.training import fitting as training
from tests.support import (
    BIN,
    EVERY_LEARNER,
    LOGISTIC,
    background,
    command,
    free_port,
    people,
    recipe_file,
    runs_in,
    train_for_real,
    wait_until,
)

SLOW = LOGISTIC | {"slow": {"learner": "network", "settings": {"epochs": 150}}}


def scores(folder):
    return ensemble_pipeline.load(folder).predict_proba(people(50, 9))


def training_process(lab, recipe, out, **options):
    arguments = ("train", "table.csv", "--label", "y", "--out", out, "--recipe", recipe)
    return background(
        BIN / "ensemble",
        *arguments,
        cwd=lab.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finished_fits(out):
    return list(out.glob(".ensemble-work/cache/fit-*/result.zip"))


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_leaves_the_old_model_and_no_process_and_is_picked_up(
    workplace, monkeypatch, stop, status
):
    data, out, recipe = (
        workplace.write(people()),
        workplace.folder / "out",
        recipe_file(workplace.folder, SLOW),
    )
    train_for_real(data, "out", recipe=recipe_file(workplace.folder), seed=1)
    old = scores(out)
    with training_process(workplace, recipe, "out") as process:
        wait_until(lambda: len(finished_fits(out)) >= 3)
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == status
        wait_until(
            lambda: not any(own.is_running() and own.status() != "zombie" for own in family), 30
        )
    assert_allclose(scores(out), old, atol=0)

    done, fitted, fit_in_chunks = len(finished_fits(out)), [], training.fit_in_chunks
    monkeypatch.setattr(
        training, "fit_in_chunks", lambda *given: fitted.append(1) or fit_in_chunks(*given)
    )
    train_for_real("table.csv", "out", recipe=recipe)
    assert len(fitted) == 6 - done
    statuses = [
        run.info.status
        for run in runs_in(workplace.folder)[1]
        if "mlflow.parentRunId" not in run.data.tags
    ]
    assert statuses == ["FINISHED", "KILLED", "FINISHED"]


def test_a_full_disk_leaves_the_old_model_whole(workplace, monkeypatch):
    recipe, out = recipe_file(workplace.folder), workplace.folder / "out"
    train_for_real(workplace.write(people()), "out", recipe=recipe)
    old, board = scores(out), (out / "leaderboard.csv").read_text()

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patched:
        patched.setattr(published, "write_model", full)
        with pytest.raises(OSError, match="No space"):
            train_for_real(workplace.write(people(seed=1)), "out", recipe=recipe)
    assert_allclose(scores(out), old, atol=0)
    assert (out / "leaderboard.csv").read_text() == board
    train_for_real("table.csv", "out", recipe=recipe)
    assert abs(scores(out) - old).max() > 0.01


@pytest.mark.parametrize("written", ["ensemble.py", "ensemble_loader.py"])
@pytest.mark.parametrize("copies_that_fit", [0, 1])
def test_a_disk_that_fills_as_the_model_is_saved_gives_the_short_message(
    trained, tmp_path, monkeypatch, capsys, written, copies_that_fit
):
    """The code is copied twice: by us, and then by MLflow."""
    copies, copyfile = [], shutil.copyfile

    def filling(source, target, **options):
        if os.path.basename(target) == written:
            copies.append(target)
        if len(copies) > copies_that_fit:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return copyfile(source, target, **options)

    monkeypatch.setattr(shutil, "copyfile", filling)
    monkeypatch.setattr(interrupts, "listen", lambda _: None)
    with pytest.raises(SystemExit, match="2"), short_errors():
        write_model(trained.model, tmp_path / "model")
    assert capsys.readouterr().err == (
        "Error: [Errno 28] No space left on device. Free some space, then run the same command again.\n"
    )


def test_two_machines_with_one_host_name_path_and_work_folder_leave_each_other_alone(
    workplace, monkeypatch
):
    """The second machine's whole run comes as the first is about to save, with `out` set aside."""
    given = {"recipe": recipe_file(workplace.folder), "work": "shared"}
    data, statuses = workplace.write(people()), []

    def work_files():
        return set((workplace.folder / "shared").rglob("*"))

    def second_machine(*arguments):
        monkeypatch.setattr(published, "write_model", write_model)
        os.rename("out", "aside")
        first_work = work_files()
        train_for_real(data, "out", **given)
        assert work_files() == first_work
        statuses.extend(run.info.status for run in runs_in(workplace.folder)[1])
        os.rename("out", "second")
        os.rename("aside", "out")
        write_model(*arguments)

    monkeypatch.setattr(published, "write_model", second_machine)
    train_for_real(data, "out", **given)
    assert statuses == ["FINISHED", "FINISHED", "RUNNING"]
    assert_allclose(scores("out"), scores("second"))
    assert work_files() == set()


def test_a_mistake_in_the_rerun_does_not_cost_the_finished_fits(workplace, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    data, recipe = workplace.write(people()), recipe_file(workplace.folder)
    monkeypatch.setattr(published, "write_model", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train_for_real(data, "out", recipe=recipe)
    with pytest.raises(UserError, match="no column"):
        train_for_real(data, "out", recipe=recipe, label="why")
    assert len(finished_fits(workplace.folder / "out")) == 3


def test_two_runs_share_a_new_store_and_give_the_same_model_on_any_cores(lab):
    lab.write(people())
    recipe = recipe_file(lab.folder, EVERY_LEARNER, combine="average")
    with training_process(lab, recipe, "first", env=os.environ | {"PYTHONHASHSEED": "1"}) as first:
        arguments = (
            "train",
            "table.csv",
            "--label",
            "y",
            "--out",
            "second",
            "--recipe",
            recipe,
            "--master",
            "local[1]",
        )
        second = command("ensemble", *arguments, folder=lab.folder, PYTHONHASHSEED="2")
        assert (first.communicate()[1], first.returncode, second.stderr) == ("", 0, "")
    assert second.stdout.startswith("Read 400 rows")
    assert_allclose(scores(lab.folder / "first"), scores(lab.folder / "second"), atol=1e-6)
    client, runs = runs_in(lab.folder, "ensemble-pipeline")
    for out in ("first", "second"):
        (run,) = (run for run in runs if run.data.params.get("out") == out)
        with open(
            client.download_artifacts(run.info.run_id, "leaderboard.csv", str(lab.folder))
        ) as logged:
            assert logged.read() == (lab.folder / out / "leaderboard.csv").read_text()


def test_a_second_run_on_the_same_folder_is_refused(workplace):
    with claim(workplace.folder / "out"), pytest.raises(UserError, match="another run is writing"):
        train_for_real(workplace.write(people()), "out")


def test_nothing_of_the_users_is_overwritten(workplace):
    data, recipe = workplace.write(people()), recipe_file(workplace.folder)
    workplace.write("mine", "taken/report.html")
    for out, message in ((data, "is a file"), ("taken", "which no run wrote")):
        with pytest.raises(UserError, match=message):
            train_for_real(data, out, recipe=recipe)
    train_for_real(data, ".", recipe=recipe)
    with pytest.raises(UserError, match="is an input"):
        train_for_real("out_of_fold.parquet", ".", recipe=recipe)
    assert (workplace.folder / "taken/report.html").read_text() == "mine"
    assert (workplace.folder / "table.csv").read_text() == people().to_csv(index=False)


def test_an_mlflow_server_that_is_down_is_named_at_the_start(workplace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{free_port()}")
    with pytest.raises(UserError, match=r"MLflow server http://127\.0\.0\.1:\d+ does not answer"):
        train_for_real(workplace.write(people()), "out")


def test_the_model_is_written_if_mlflow_fails_later(workplace, monkeypatch, capsys):
    def down(*_, **__):
        raise ConnectionError("refused")

    monkeypatch.setattr(Tracker, "log", down)
    train_for_real(workplace.write(people()), "out", recipe=recipe_file(workplace.folder))
    assert "its run is incomplete" in capsys.readouterr().out
    assert scores(workplace.folder / "out").shape == (50, 2)


def test_a_misspelt_label_gets_a_short_message_without_waiting_for_java(workplace):
    data = workplace.write(people().rename(columns={"y": "churned"}))
    done = command(
        "ensemble",
        "train",
        data,
        "--label",
        "chruned",
        "--out",
        "out",
        status=2,
        PATH=str(workplace.folder),
        JAVA_HOME=str(workplace.folder),
        XDG_CACHE_HOME=str(workplace.folder),
        ENSEMBLE_SPARK_LOG="spark.log",
    )
    assert (
        done.stderr
        == f"Error: {data}: --label: there is no column 'chruned'. Did you mean 'churned'?\n"
    )
    assert done.stdout == ""
    assert not (workplace.folder / "spark.log").exists()


def test_ctrl_c_within_a_call_to_java_logs_no_traceback(caplog):
    client, connection = GatewayClient(), Mock(socket=None)
    connection.send_command.side_effect = KeyboardInterrupt
    client.deque.append(connection)
    with quiet, pytest.raises(KeyboardInterrupt):
        client.send_command("")
    assert not caplog.records


def test_ctrl_c_stays_ctrl_c_when_java_is_gone_for_the_clean_up(monkeypatch):
    def collect():
        try:
            raise KeyboardInterrupt
        finally:
            try:
                raise BrokenPipeError
            except OSError as error:
                raise Py4JNetworkError("Answer from Java side is empty") from error

    monkeypatch.setattr(Cluster, "context", Mock())
    for around in (Cluster(None).jobs, RunHooks().ending_on_error):
        with pytest.raises(KeyboardInterrupt), around():
            collect()


def test_an_error_while_the_user_handles_an_earlier_ctrl_c_stays_an_error():
    try:
        raise KeyboardInterrupt
    except KeyboardInterrupt:
        with pytest.raises(UserError), RunHooks().ending_on_error():
            raise UserError("a mistake") from None
