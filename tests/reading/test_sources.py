import http.server
import os
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import pandas as pd
import pytest
from fsspec.implementations.http import HTTPFileSystem
from fsspec.implementations.memory import MemoryFileSystem

from ensemble_pipeline import UserError
from ensemble_pipeline.reading.reader import open_file
from ensemble_pipeline.reading.request import Reading, Request
from ensemble_pipeline.reading.sources import find_source
from ensemble_pipeline.table import ingestion
from ensemble_pipeline.table.roles import Roles
from tests.reading.support import cells_of, joined, small_rows

TEXT = joined(small_rows(30))
FLIPPED = joined([[x, query, "1" if y == "0" else "0"] for x, query, y in small_rows(30)])
REQUEST = Request(Reading(), "y")
LAKES = {
    "Delta Lake": ("_delta_log/00000000000000000000.json", "dt=1/part-0.parquet"),
    "Iceberg": ("metadata/00001-5e1f.metadata.json", "data/dt=1/part-0.parquet"),
    "Hudi": (".hoodie/hoodie.properties", "dt=1/part-0.parquet"),
}


@pytest.mark.parametrize(
    "pattern", ["*", "dt=*", "*/*", "*/*/*.csv", "dt=2024-03-01", "dt=2024-03-01/hour=9/a.csv"]
)
def test_partitions_that_are_named_one_by_one_give_their_columns(lab, pattern):
    log = lab.folder / "run=7" / "log"
    for day in ("2024-03-01", "2024-03-02"):
        lab.write("x,y\n1,0\n", f"run=7/log/dt={day}/hour=9/a.csv")
    (log / "_SUCCESS").touch()
    whole = cells_of(log)
    assert whole == {
        "x": ["1", "1"], "y": ["0", "0"], "dt": ["2024-03-01", "2024-03-02"], "hour": ["9", "9"]
    }  # fmt: skip
    rows = 1 if pattern.startswith("dt=2024") else 2
    expected = {name: cells[:rows] for name, cells in whole.items()}
    assert cells_of(*sorted(log.glob(pattern))) == expected
    assert cells_of(log / pattern) == expected


@pytest.mark.parametrize("way", ["table", "parent", "glob", "subfolder", "file"])
@pytest.mark.parametrize("lake", LAKES)
def test_a_table_with_a_log_is_refused_with_its_format_and_the_way_in(lab, lake, way):
    log, data = LAKES[lake]
    lab.write("{}", f"lake/table/{log}")
    file = Path(lab.write(pd.DataFrame({"x": [1], "y": [0]}), f"lake/table/{data}"))
    table = lab.folder / "lake/table"
    given = {
        "table": table, "parent": table.parent, "glob": table / "**/*.parquet",
        "subfolder": file.parent, "file": file,
    }  # fmt: skip
    with pytest.raises(UserError, match=f"lake/table is an? .*{lake} table.*spark.read.format"):
        lab.source(str(given[way]))


def test_work_on_a_file_that_was_replaced_is_not_kept_for_the_original(lab):
    path = lab.write(TEXT)
    source, times = lab.source(path), os.stat(path)
    lab.write(FLIPPED)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    with pytest.raises(UserError, match=r"table\.csv: it has changed since the run began"):
        ingestion.ingest_training(lab.engine(), source, Reading(), Roles(label="y"))
    table = ingestion.ingest_training(
        lab.engine(), lab.source(lab.write(TEXT)), Reading(), Roles(label="y")
    )
    assert next(table.sheets((0, 1))).cells("y").to_pylist() == ["0"]


def test_a_file_that_is_replaced_and_restored_while_it_is_read_is_refused(lab):
    (file,) = lab.source(lab.write(TEXT)).files
    lab.write(FLIPPED)
    sheets = open_file(file, REQUEST).sheets()
    next(sheets)
    time.sleep(0.02)
    lab.write(TEXT)
    with pytest.raises(UserError, match="it has changed"):
        list(sheets)


def test_a_file_that_was_only_touched_is_read(lab):
    (file,) = lab.source(lab.write(TEXT)).files
    os.utime(file.url, (0, 0))
    assert sum(map(len, open_file(file, REQUEST).sheets())) == 30


def test_a_file_in_a_store_is_checked_without_being_fetched_again(monkeypatch):
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    monkeypatch.setattr(MemoryFileSystem, "pseudo_dirs", [""])
    MemoryFileSystem().pipe("/log/dt=1/a.csv", TEXT.encode())
    (file,) = find_source(["memory:///log"], "").files
    sheets = open_file(file, REQUEST).sheets()
    assert next(sheets).cells("dt")[0].as_py() == "1"
    with monkeypatch.context() as patch:
        patch.setattr(MemoryFileSystem, "open", None)
        assert not list(sheets)
    MemoryFileSystem().pipe("/log/dt=1/a.csv", FLIPPED.encode())
    with pytest.raises(UserError, match="it has changed"):
        list(open_file(file, REQUEST).sheets())


def test_many_small_files_are_listed_and_read_in_milliseconds_each(lab):
    for number in range(200):
        lab.write(joined(small_rows(10)), f"many/{number}.csv")
    started = time.process_time()
    assert len(cells_of(lab.folder / "many")["y"]) == 2000
    assert time.process_time() - started < 200 * 0.008


@contextmanager
def trickling(pause):
    """The URL of a file that comes in six pieces, with a pause before each."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", str(6 * len(TEXT)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            for _ in range(6):
                if finished.wait(pause):
                    return
                self.wfile.write(TEXT.encode())

    finished = threading.Event()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/rows.csv"
        finally:
            finished.set()
            server.shutdown()
            HTTPFileSystem.clear_instance_cache()


def test_a_slow_download_is_not_cut_short(lab, monkeypatch):
    # aiohttp's own limit of five minutes, made short.
    monkeypatch.setattr(aiohttp.client, "DEFAULT_TIMEOUT", aiohttp.ClientTimeout(total=0.3))
    HTTPFileSystem.clear_instance_cache()
    with trickling(0.1) as url:
        (file,) = lab.source(url).files
    assert Path(file.url).read_text() == 6 * TEXT


def test_a_stalled_download_times_out(lab, monkeypatch):
    monkeypatch.setattr("ensemble_pipeline.reading.download.STALL_SECONDS", 0.2)
    with trickling(30) as url, pytest.raises(UserError, match=r"nothing came for 0\.2 s"):
        lab.source(url)
