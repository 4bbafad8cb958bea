"""Tell a file's format from its first bytes, and name those that are not read."""

import re
from typing import Literal

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.reading.opening import open_bytes

Format = Literal["parquet", "orc", "arrow", "workbook", "json array", "json lines", "delimited"]

_HEAD_BYTES = 2**16
_MARK_BYTES = 512
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_READ: dict[bytes, Format] = {
    b"PAR1": "parquet",
    b"ORC": "orc",
    b"ARROW1": "arrow",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_CONVERT = "Save it as CSV or Parquet"
_UNPACK = "Unpack it first"
# The first bytes, what such a file is, and the way in.
_OTHER_BINARY = (
    (rb"\$FL[23]", "an SPSS file", f"{_CONVERT}, in SPSS or with pandas.read_spss"),
    (
        rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00",
        "a Stata file",
        f"{_CONVERT}, in Stata or with pandas.read_stata",
    ),
    (
        rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
        "a SAS file",
        f"{_CONVERT}, in SAS or with pandas.read_sas",
    ),
    (rb"RD[XAB][23]\n|[XB]\n\x00\x00\x00[\x02\x03]", "R data", f"{_CONVERT}, with write.csv"),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", f"{_CONVERT}, with writetable"),
    (rb"Obj\x01", "an Avro file", f"{_CONVERT}, as with Spark"),
    (rb"SQLite format 3\x00", "an SQLite database", "Export the table as CSV or Parquet"),
    (rb".{8}DUCK.\x00\x00\x00", "a DuckDB database", "Export the table as CSV or Parquet"),
    (rb"\x89HDF\r\n", "an HDF5 file", f"{_CONVERT}, with pandas.read_hdf"),
    (rb"\x93NUMPY", "a NumPy array", f"{_CONVERT}, with numpy.load and pandas"),
    (rb"\x80[\x02-\x05]", "a Python pickle", f"{_CONVERT}, from the program that wrote it"),
    (rb"\xff{4}.{2}\x00\x00", "an Arrow stream", f"{_CONVERT}, with pyarrow.ipc.open_stream"),
    (rb"%PDF-\d", "a PDF document", "Export the table as CSV from where it came"),
    (rb".{257}ustar[\x00 ]", "a tar archive", _UNPACK),
    (rb"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", _UNPACK),
    (rb"Rar!\x1a\x07", "a RAR archive", _UNPACK),
    (rb"\x1f\x8b\x08|\xfd7zXZ\x00|\x28\xb5\x2f\xfd", "compressed twice", _UNPACK),
    (rb"\xff\x06\x00\x00sNaPpY", "compressed with Snappy", _UNPACK),
)
_OTHER_TEXT = (
    (
        r"(?:\s*+%.*+)*+\s*+(?i:@relation)\s",
        "a Weka ARFF file",
        f"{_CONVERT}, in Weka or with scipy.io.arff.loadarff",
    ),
    (
        r"(?:#.*+\n|[-+\d.]++ *\r?\n)*+[-+\d.,]++( qid:\d+)?( +\d+:[-+\d.eE]++)++ *(#|\r|\n|\Z)",
        "a libsvm file",
        f"{_CONVERT}, with sklearn.datasets.load_svmlight_file and pandas",
    ),
    (
        r"(?i)\s*+<(\?xml|!doctype html|html)\b",
        "a web page or XML",
        "Name the data file itself, or save the table as CSV",
    ),
)


def _not_read(what: str, remedy: str) -> UserError:
    return UserError(f"it is {what}, which cannot be read as it is. {remedy}.")


def _format_of_text(text: str) -> Format:
    for pattern, what, remedy in _OTHER_TEXT:
        if re.match(pattern, text):
            raise _not_read(what, remedy)
    if re.match(r"\s*\[\s*(\{|\[|\]\s*\Z|\Z)", text):
        return "json array"
    # A comment above the records is then reported as one.
    if re.match(r'\s*\{\s*\}|(\s*+[^\r\n]++){0,2}?\s*+\{\s*"', text):
        return "json lines"
    return "delimited"


def find_format(url: str, encoding: str) -> Format:
    with open_bytes(url) as file:
        head = file.read(_HEAD_BYTES)
    # A header such as `ORCID,year` starts with a mark too, but is text throughout.
    if _NOT_TEXT.search(head, 0, _MARK_BYTES):
        for mark, name in _READ.items():
            if head.startswith(mark):
                return name
    for pattern, what, remedy in _OTHER_BINARY:
        if re.match(pattern, head, re.DOTALL):
            raise _not_read(what, remedy)
    return _format_of_text(head.decode(encoding, "replace").removeprefix("\ufeff"))
