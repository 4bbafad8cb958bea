"""Containers, read-only installs, and what else is installed."""

import importlib
import os
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from ensemble_pipeline.execution.session import with_retries
from tests.support import ROOT

V1_PERIOD = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", {"cpu.max": "50000 100000\n"}, 1),
        ("0::/pod/app", {"pod/cpu.max": "250000 100000\n", "pod/app/cpu.max": "max 100000\n"}, 3),
        ("2:cpu,cpuacct:/docker/1f\n1:memory:/", {"cpu/cpu.cfs_quota_us": "200000\n"} | V1_PERIOD, 2),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n"} | V1_PERIOD, 64),
        ("0::/", {"cpu.max": "12800000 100000\n"}, 64),
    ],
)  # fmt: skip
def test_a_container_gets_as_many_workers_as_its_quota(lab, monkeypatch, groups, files, cores):
    for name, text in files.items():
        lab.write(text, name)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr("ensemble_pipeline.cores._GROUPS", lab.folder)
    monkeypatch.setattr("ensemble_pipeline.cores._OWN_GROUPS", Path(lab.write(groups, "own")))
    assert with_retries(None) == f"local[{cores},3]"


def test_loops_compile_where_no_folder_can_be_written(lab, monkeypatch):
    """Files stand where the folders would go, since permissions do not stop root."""
    source = "from ensemble_pipeline.arrays import compiled, inlined\n"
    source += "@inlined\ndef one(): return 1\n@compiled\ndef two(): return one() + one()\n"
    lab.write(source, "read_only_loops.py")
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, lab.write("", "__pycache__"))
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.syspath_prepend(lab.folder)
    assert importlib.import_module("read_only_loops").two() == 2


def test_the_package_does_not_ask_for_a_build_that_overwrites_xgboost():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [Requirement(line) for line in project["dependencies"]]
    assert [(own.name, own.marker) for own in wanted if "xgboost" in own.name] == [
        ("xgboost", None)
    ]
