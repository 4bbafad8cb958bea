import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import zipfile
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ensemble_pipeline import UserError, limits
from tests.reading.support import cells_of, joined, rows_of, small_rows

ROWS = small_rows(30)
TABLE = pd.DataFrame(ROWS, columns=["x", "query", "y"])
CSV = joined(ROWS).encode()


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(contents):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("table", contents)
    return buffer.getvalue()


def tarred(contents):
    member = tarfile.TarInfo("table.csv")
    member.size = len(contents)
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(contents))
    return buffer.getvalue()


READ = {
    "gzip": gzip.compress(CSV),
    "bzip2.csv": bz2.compress(CSV),
    "xz.gz": lzma.compress(CSV),
    "zstd.txt": pa.compress(CSV, "zstd", asbytes=True),
    "zip.csv": zipped(CSV),
    "plain.csv.gz": CSV,
    "plain.parquet.gz": TABLE.to_parquet(compression="gzip"),
    "packed.parquet.zst": pa.compress(TABLE.to_parquet(), "zstd", asbytes=True),
    "book.zip": saved(lambda file: TABLE.to_excel(file, index=False)),
    "table.orc": TABLE.to_orc(),
    "table.feather": saved(TABLE.to_feather),
}
ARFF = b"@RELATION t\n@attribute x numeric\n@attribute y {0,1}\n@data\n1.5,0\n2.5,1\n"
NAMED = {
    "table.arff": (ARFF, "ARFF.*loadarff"),
    "commented": (gzip.compress(b"% y, by month\n\n" * 300 + ARFF), "ARFF"),
    "table.sav": (b"$FL2@(#) IBM SPSS STATISTICS\x02\x00\x00\x00\xff\xfe", "SPSS.*read_spss"),
    "old.dta": (saved(lambda file: TABLE.to_stata(file, version=114)), "Stata.*read_stata"),
    "new.dta": (saved(lambda file: TABLE.to_stata(file, version=118)), "Stata.*read_stata"),
    "a9a": (b"-1\n+1 3:1 11:0.5 \n-1 5:1e-3\n", "libsvm.*load_svmlight_file"),
    "table.pkl": (pickle.dumps(ROWS), "pickle"),
    "table.tgz": (tarred(CSV), "tar archive.*Unpack"),
    "login.csv": (b"<!DOCTYPE html>\n<html>", "web page"),
}


@pytest.mark.parametrize("name", READ)
def test_the_content_tells_the_compression_and_the_format(lab, name):
    assert rows_of(lab.write(READ[name], name)) == ROWS


@pytest.mark.parametrize("name", NAMED)
def test_another_format_is_named_with_the_way_in(lab, name):
    contents, message = NAMED[name]
    with pytest.raises(UserError, match=f"{name}: it is .*{message}"):
        rows_of(lab.write(contents, name))


@pytest.mark.parametrize("name", ["ORCID", "PAR1", "BZh9", "[id]", "@relations"])
def test_a_header_that_starts_like_another_format_is_text(lab, name):
    assert rows_of(lab.write(joined(ROWS, header=[name, "query", "y"]))) == ROWS


def test_the_timestamps_that_spark_writes_are_as_written_and_in_utc(lab):
    moments = [datetime(9999, 12, 31, 23, 59, 59), datetime(1, 1, 2), datetime(2024, 3, 14, 9)]
    table = pa.table({"until": moments, "y": [0, 1, 0]})
    path = lab.folder / "spark.parquet"
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert cells_of(path)["until"] == [moment.replace(tzinfo=UTC) for moment in moments]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_read_whole_wherever_its_blocks_end(lab, monkeypatch, indent):
    path = lab.write("\n " + TABLE.to_json(orient="records", indent=indent))
    for size in range(70, 90):
        monkeypatch.setattr(limits, "LINE_BYTES", size)
        assert rows_of(path) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"y": 1},\n{"y": 0}\n{"y": 1}]', "line 2 is not valid JSON"),
        ('[{"y": 1},\n{"y": 0},\n{"y"', "line 3 is not valid JSON"),
        ('[{"y": 1},\n{"y": 0}', "line 2 is not valid JSON"),
        ('[{"y": 1}]\n[{"y": 0}]', "line 2 is not valid JSON"),
        (json.dumps([{"y": 1}, 7]), "record 2: a record must be a JSON object"),
    ],
)
def test_a_broken_json_array_is_named_with_its_line(lab, text, message):
    with pytest.raises(UserError, match=message):
        rows_of(lab.write(text))


def test_a_record_with_only_respelt_keys_is_one_of_the_models(lab):
    assert rows_of(lab.write('{"Monthly Fee": 7}'), landmarks=("monthly_fee",)) == [[7]]
