"""Find Java 17 or later, or install conda-forge's OpenJDK into the user's cache."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import xxhash
from filelock import FileLock

from ensemble_pipeline.errors import UserError

_OLDEST = 17
_PACKAGE = "openjdk >=17,<22"


def _home_if_recent(java: str | Path | None) -> Path | None:
    if not java or not Path(java).is_file():
        return None
    release = Path(java).resolve().parents[1] / "release"
    if release.is_file():
        home, found = release.parent, re.search(r'JAVA_VERSION="(\d+)', release.read_text())
    else:  # A launcher that stands in for Java, as on macOS.
        command = [str(java), "-XshowSettings:properties", "-version"]
        said = subprocess.run(command, capture_output=True, text=True, check=False).stderr
        if not (stated := re.search(r"java\.home = (.+)", said)):
            return None
        home, found = Path(stated[1]), re.search(r'version "(\d+)', said)
    return home if found and int(found[1]) >= _OLDEST else None


def _user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ensemble-pipeline")


def class_archive() -> Path:
    """Where Spark's classes may lie ready for this Java, which halves its start.

    Java ignores an archive that is absent, or that was made from other jars.
    """
    import pyspark

    home, jars = java_home(), Path(pyspark.__file__).resolve().with_name("jars")
    made_of = repr([(own, own.stat().st_mtime) for own in (home / "lib", jars) if own.exists()])
    return _user_cache() / f"spark-{xxhash.xxh3_64_hexdigest(made_of.encode())}.jsa"


def _installed_home() -> Path:
    return (_user_cache() / "java" / "bin" / "java").resolve().parents[1]


def find_java() -> Path | None:
    for java in (
        Path(os.environ.get("JAVA_HOME", "/nonexistent"), "bin", "java"),
        shutil.which("java"),
    ):
        if home := _home_if_recent(java):
            return home
    return _installed_home() if (_user_cache() / "java" / "complete").exists() else None


def java_home() -> Path:
    if home := find_java():
        return home
    prefix = _user_cache() / "java"
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if not (prefix / "complete").exists():
            print(
                f"Spark needs Java {_OLDEST} or later. Installing OpenJDK into {prefix}",
                file=sys.stderr,
            )
            # In its own process, because the installer's threads can crash an exiting interpreter.
            command = [
                sys.executable,
                "-m",
                "ensemble_pipeline.execution.forge",
                str(prefix),
                _PACKAGE,
            ]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if not (prefix / "complete").exists():
                cause = done.stderr.strip().rpartition("\n")[2]
                raise UserError(
                    f"Java could not be installed ({cause}). Install Java {_OLDEST} and set JAVA_HOME."
                )
    return _installed_home()
