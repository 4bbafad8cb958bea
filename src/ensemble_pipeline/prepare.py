"""Do once, at set-up, what a first run would otherwise wait for: Java, Spark's classes, the loops."""

import os
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution import session
from ensemble_pipeline.execution.cluster import Cluster
from ensemble_pipeline.execution.java import class_archive
from ensemble_pipeline.features.arithmetic import find_arithmetic
from ensemble_pipeline.features.encoding import Encoding, FoldFeatures, make_encoder
from ensemble_pipeline.features.scaling import scale
from ensemble_pipeline.features.screening import find_pairs, fit_probe
from ensemble_pipeline.features.space import fit_feature_set
from ensemble_pipeline.features.text import RARITIES, Text
from ensemble_pipeline.features.text_scores import fit_text_score
from ensemble_pipeline.features.transform import Sample
from ensemble_pipeline.inputs import Batch
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.learners.contract import Job
from ensemble_pipeline.reading.unquoted import split_unquoted
from ensemble_pipeline.schema.column import Column
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.frame import Rows
from ensemble_pipeline.schema.hashing import Vocabulary
from ensemble_pipeline.schema.keys import KeyRules
from ensemble_pipeline.schema.labels import Label
from ensemble_pipeline.schema.packing import as_codes
from ensemble_pipeline.schema.sheet import Sheet, sheet_of_arrow
from ensemble_pipeline.schema.spelling import Spelling
from ensemble_pipeline.schema.stats import narrow

_ARCHIVING_SECONDS = 120


def _compile_learned_features(rows: Rows) -> None:
    numbers = np.vstack([rows.frame.numbers, rows.label])
    found = find_arithmetic(numbers, [0, 1], rows.label - 0.5, rows.weight)
    scale(found.numbers(replace(rows.frame, numbers=numbers)), np.arange(1), np.ones((1, 5)))
    texts = replace(rows.frame, texts={"t": ["a few words"] * len(rows)})
    tokens = Text({"t": np.zeros(RARITIES, np.uint8)}).apply(texts)[1]
    rows = replace(rows, frame=replace(rows.frame, tokens={0: tokens.take(np.arange(len(rows)))}))
    tokens.gists()
    fit_text_score(rows, 0, seed=0).outer.numbers(rows.frame)


def _compile_reading() -> None:
    split_unquoted(b"1,2", ",", ["a", "b"])
    for text in ("1", "1000", "100000", "1.50"):
        Column("n", "number").read(narrow(pa.array([text]), Spelling())[1], Spelling())
    for values in (1, 1000):
        sheet = Sheet({"a": as_codes(pa.array(map(str, range(values))))}, values)
        sheet.map_cells("a", KeyRules().keys, np.zeros(values, np.uint64))
    Label("y", "0", "1", "").of(Sheet({"y": as_codes(pa.array(["0"]))}, 1))
    Vocabulary(keys := np.arange(2, dtype=np.uint32)).find(keys)


def compile_loops() -> None:
    """Take a tiny table through every learner. Numba keeps what it compiles beside the source."""
    sheet = sheet_of_arrow(
        pa.table(
            {"n": range(40), "a": list("xyzw" * 10), "b": list("pq" * 20), "y": [0, 0, 1, 1] * 10}
        )
    )
    _compile_reading()
    columns = (
        Column("n", "number"),
        Column("a", "category", keys=KeyRules(aliases=(1,))),
        Column("b", "category"),
        Column("y", "flag", left_out="the label"),
    )
    schema = Schema(columns, Label("y", "0", "1", ""))
    label = schema.label.outcomes(sheet.cells("y"))
    rows = schema.rows(sheet, np.arange(40, dtype=np.uint64), schema.frame(sheet), label)
    feature_set = fit_feature_set(Sample(schema, rows.frame, {}), {})
    find_pairs(feature_set, fit_probe(feature_set, rows, 0), [])
    encoding = Encoding(categories=("hashed",), buckets=16)
    inputs = make_encoder(feature_set, encoding, FoldFeatures(), scaled=True, sparse=True).encode(
        rows.frame
    )
    batch = Batch(
        inputs, rows.label.astype(np.float32), np.ones(40, np.float32), np.zeros(40, np.float32)
    )
    _compile_learned_features(rows)
    for learner in LEARNERS.values():
        learner.fit([batch], Job(batch, buckets=16), learner.settings()).model.predict(inputs)
        if learner.streaming:
            state = learner.streaming.start(batch, Job(buckets=16), learner.settings())
            state.advance(batch)
            state.merged([state]).model()


def archive_spark_classes() -> None:
    """Run one task in a JVM that, as it ends, writes down the classes that it has loaded."""
    if (archive := class_archive()).is_file():
        return
    archive.parent.mkdir(parents=True, exist_ok=True)
    draft = archive.with_suffix(f".{os.getpid()}.partial")
    os.environ["SPARK_SUBMIT_OPTS"] = f'{session.SMALL_JVM} "-XX:ArchiveClassesAtExit={draft}"'
    with suppress(UserError):  # Training will say why Spark does not start.
        Cluster("local[1]").map(abs, [0])
    if session.stop(_ARCHIVING_SECONDS) and draft.is_file():
        draft.replace(archive)
    draft.unlink(missing_ok=True)


if __name__ == "__main__":
    import matplotlib.font_manager  # noqa: F401 (it builds its cache of fonts)

    compile_loops()
    archive_spark_classes()
