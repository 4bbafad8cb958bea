"""The cores that this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def _group_folders() -> Iterator[Path]:
    """This process's control group and all above it, since a quota on any of them binds."""
    try:
        lines = _OWN_GROUPS.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        if not controllers:  # Version 2 has one tree, and version 1 a tree for each controller.
            tree = _GROUPS
        elif "cpu" in controllers.split(","):
            tree = _GROUPS / "cpu"
        else:
            continue
        for own in (group, *group.parents):
            yield tree / own


def _quota(folder: Path) -> float:
    """How many cores' worth of time a control group allows. No limit is spelt `max` or -1."""
    with suppress(OSError, ValueError):
        if (folder / "cpu.max").exists():
            quota, period = (folder / "cpu.max").read_text().split()
        else:
            quota = (folder / "cpu.cfs_quota_us").read_text()
            period = (folder / "cpu.cfs_period_us").read_text()
        if int(quota) > 0:
            return int(quota) / int(period)
    return math.inf


def _allowed_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def local_cores() -> int:
    """The cores that this process may run on, or its container's quota if that is less."""
    return math.ceil(min([_allowed_cores(), *map(_quota, _group_folders())]))
