"""The manual's `sh` and `python` blocks, and the notebooks, run as they are written."""

import json
import os
import re
import shutil
import subprocess

import nbformat
import pytest
from nbclient import NotebookClient

from ensemble_pipeline.parameters import parse_parameters
from ensemble_pipeline.pipelines.sweep.settings import list_settings
from ensemble_pipeline.recipes.files import load_recipe
from tests.support import BIN, ROOT, background, command, free_port, listening, wait_until

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.fixture
def clone(workplace, monkeypatch):
    shutil.copytree(ROOT / "data/01_raw", workplace.folder / "data/01_raw")
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME")
    return workplace


def shell(script):
    return subprocess.run(
        ["bash", "-ec", script], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def test_the_manual_goes_from_a_file_to_a_served_prediction(clone):
    port = free_port()
    train, serve, ask = (block.replace("5001", str(port)) for block in blocks("README.md", "sh"))
    printed = shell(train)
    assert "Fitting 2 sub-models will take" in printed
    assert "Wrote the probability of churned = 'yes' for 1,500 rows" in printed
    with background("bash", "-c", serve):
        wait_until(lambda: listening(port))
        assert re.fullmatch(r'\{"predictions": \[\{"probability": 0\.\d+\}\]\}', shell(ask).strip())
    assert "normalised entropy" in shell("".join(blocks("docs/usage.md", "sh")))
    scripts = blocks("docs/usage.md", "python") + blocks("docs/serving.md", "python")
    assert "Name: probability, Length: 1500" in command("python", "-c", "\n".join(scripts)).stdout


def test_the_scheduled_days_promote_refuse_and_roll_back(clone):
    printed = shell("exec 2>&1\n" + "".join(blocks("docs/daily.md", "sh")))
    told = re.findall(r"churn@champion (is now|stays on|is back on) version (\d)", printed)
    assert told == [("is now", "1"), ("is now", "2"), ("stays on", "2"), ("is back on", "1")]
    assert json.loads((clone.folder / "figures/thursday.json").read_text())["rows"] == 700
    assert (
        "<Ensemble of logistic"
        in command("python", "-c", *blocks("docs/daily.md", "python")).stdout
    )


def test_the_careful_model_decides_and_keeps_its_order(clone):
    printed = shell(*blocks("docs/decisions.md", "sh"))
    assert "never falls with a rise in 'support_calls'" in printed
    assert (clone.folder / "careful.csv").read_text().startswith("customer,probability,decision\n")
    assert load_recipe(clone.write(*blocks("docs/decisions.md", "yaml"), "own.yml")).monotone


def test_the_sweeps_in_the_manual_run(clone):
    printed = shell("".join(blocks("docs/sweeps.md", "sh") + blocks("docs/papers.md", "sh")))
    assert re.findall(r"Sweep: +(\S+)", printed) == ["depths/sweep.csv", "splits/sweep.csv"]


def test_the_recipes_in_the_manual_are_valid(lab):
    (swept,) = blocks("docs/sweeps.md", "yaml")
    given = parse_parameters({"recipe": lab.write(swept, "swept.yml")}, lab.folder).for_nodes()
    assert len(list_settings(given["invocation"], {}, given["vary"])) == 4
    whole, subsets = blocks("docs/recipes.md", "yaml")
    assert list(load_recipe(lab.write(whole + subsets, "own.yml")).subsets) == [
        "small",
        "middle",
        "rule",
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
            ]


def test_the_notebooks_run_and_plot(clone):
    """In one kernel, so that Spark starts once."""
    notebooks = [nbformat.read(path, 4) for path in sorted((ROOT / "notebooks").glob("*.ipynb"))]
    reset = nbformat.v4.new_code_cell("%reset -f")
    joined = nbformat.v4.new_notebook()
    joined.cells = [cell for notebook in notebooks for cell in (*notebook.cells, reset.copy())]
    (clone.folder / "notebooks").mkdir()
    NotebookClient(joined, timeout=400, resources={"metadata": {"path": "notebooks"}}).execute()
    outputs = [output for cell in joined.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == len(notebooks) == 3
