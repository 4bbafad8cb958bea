import json

import numpy as np
import pytest

from tests.support import people

LONG = "what the agent noted once the case had been closed, " * 3 + "in full"
TABLE = people()
YES = (TABLE.y == "yes").to_numpy()


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("tags", [["a", "refunded" if yes else "b"] for yes in YES]),
        ("tags", [[f"{'bad' if yes else 'good'}-{n % 6}"] for n, yes in enumerate(YES)]),
        ("refund_id", np.where(YES, np.arange(400) * 7, None)),
        ("ticket", [f"t-{n}" if yes else None for n, yes in enumerate(YES)]),
        (LONG, [None if yes else f"called about order {n}" for n, yes in enumerate(YES)]),
    ],
    ids=["a value in a list", "several values", "an id", "text that never repeats", "free text"],
)
def test_a_list_or_a_columns_being_empty_is_named_in_full(lab, name, cells):
    records = TABLE.assign(**{name: cells}).to_dict("records")
    trained = lab.train(lab.write("\n".join(map(json.dumps, records)), "rows.jsonl"))
    (warning,) = trained.figures.warnings
    assert warning.startswith(f"'{name}' alone predicts the label")
