"""A compiled loop that is read from disk is the right one."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from ensemble_pipeline.arrays import compiled
from tests.support import ROOT


def total(values):
    return values.sum()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    return tmp_path


def test_a_loop_is_compiled_once(folder):
    first, second = compiled(total), compiled(total)
    assert first(np.ones(3)) == second(np.ones(3)) == 3
    assert (len(first.stats.cache_hits), len(second.stats.cache_hits)) == (0, 1)


def test_workers_that_compile_for_different_types_at_once_keep_them_apart(folder):
    """The second sees none of the first one's files, and the first is the last to write its code."""
    compiled(total)(np.ones(3, np.int32))
    late = {file: file.read_bytes() for file in folder.rglob("*.nbc")}
    assert late
    for file in folder.rglob("*.nb?"):
        file.unlink()
    compiled(total)(np.ones(3, np.float32))
    for file, code in late.items():
        file.write_bytes(code)
    assert compiled(total)(np.ones(3, np.float32)) == 3


def test_a_loop_follows_a_change_to_one_that_it_calls_in_another_file(tmp_path):
    package = tmp_path / "ensemble_pipeline"
    only_code = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "src" / package.name, package, ignore=only_code)
    program = (
        "import numpy as np; from ensemble_pipeline.features.fields import _mix_in;"
        "keys = np.ones(1, np.uint64); _mix_in(keys, keys); print(keys[0])"
    )

    def key():
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return int(subprocess.check_output([sys.executable, "-c", program], env=environment))

    before, called = key(), package / "schema" / "hashing.py"
    called.write_text(called.read_text().replace("return key ^ (key >> _U(31))", "return key"))
    assert key() != before
