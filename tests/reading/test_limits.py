import gzip
import json
import sys

import pytest

from ensemble_pipeline import limits
from tests.support import command

_UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**33, 2**33))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from ensemble_pipeline import UserError
from ensemble_pipeline.reading.reader import open_file
from ensemble_pipeline.reading.request import Reading, Request
from ensemble_pipeline.reading.sources import describe
for path in sys.argv[1:]:
    try:
        list(open_file(describe(path, path), Request(Reading(), "y")).sheets())
        print("accepted")
    except UserError as error:
        print(error)
assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1_500_000
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_time(lab):
    def wide(columns):
        return (
            ",".join(["y", *(f"x{j}" for j in range(columns - 1))])
            + ("\n" + ",".join("1" * columns)) * 3
        )

    def nested(depth):
        return '{"y": 1, "a": ' + '{"a": ' * (depth - 1) + "1" + "}" * depth

    def vast_array(start, item, end):
        mebibyte = gzip.compress(item * (2**20 // len(item)))
        return gzip.compress(start) + mebibyte * 240 + gzip.compress(end)

    cases = {
        "widest.csv": (wide(limits.COLUMNS), "accepted"),
        "wide.csv": (wide(limits.COLUMNS + 1), "10,001 columns"),
        "long.csv": (
            "y,a\n" + "1,2\n" * 500 + "1," + "x" * 10 * limits.LINE_BYTES,
            "line 502 is longer",
        ),
        "deepest.jsonl": (nested(limits.JSON_DEPTH), "accepted"),
        "deep.jsonl": (nested(limits.JSON_DEPTH + 1), "more than 32 deep"),
        "abyss.jsonl": (nested(200_000), "more than 32 deep"),
        "one-record.json.gz": (
            vast_array(b'[{"y": 1, "a": [', b"[],", b"[]]}]"),
            "record 1 is longer than the limit of 4 MiB",
        ),
        "many-records.json.gz": (
            vast_array(b"[", b'{"y": 1' + b" " * 4088 + b"},", b"{}]"),
            "accepted",
        ),
        "keys.jsonl": (
            "\n".join(json.dumps({f"{row}-{k}": 1 for k in range(50)}) for row in range(999)),
            "the limit is 10,000",
        ),
    }
    paths = [lab.write(contents, name) for name, (contents, _) in cases.items()]
    answers = command("python", "-c", _UNDER_A_CAP, *paths).stdout.splitlines()
    for answer, (_, expected) in zip(answers, cases.values(), strict=True):
        assert expected in answer
