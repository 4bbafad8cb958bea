"""Simulated tables with planted segments, in which the right structure is known."""

import numpy as np
import pyarrow as pa

from ensemble_pipeline.metrics import sigmoid


def switched_rows(rows: int, seed: int, *, switch: bool) -> tuple[pa.Table, str]:
    """Twenty numbers and ten categories, and the name of the one that may switch the coefficients."""
    rng = np.random.default_rng(seed)
    numbers, sizes = rng.standard_normal((rows, 20)), rng.integers(2, 7, 10)
    categories, chosen = rng.integers(0, sizes, (rows, 10)), int(rng.integers(10))
    slopes = rng.normal(0, 0.3, 20) + switch * rng.normal(0, 0.15, (sizes[chosen], 20))
    logit = (numbers * slopes[categories[:, chosen]]).sum(axis=1)
    logit += sum(
        rng.normal(0, 0.2, size)[own] for size, own in zip(sizes, categories.T, strict=True)
    )
    columns = {f"x{j}": own for j, own in enumerate(numbers.T)}
    columns |= {f"g{j}": np.array(list("abcdef"))[own] for j, own in enumerate(categories.T)}
    return pa.table(columns | {"y": rng.random(rows) < sigmoid(logit)}), f"g{chosen}"


def hero_rows(rows: int, seed: int) -> pa.Table:
    """The shape of the paper's equation 1: 53 features, two of them heroes that tilt the slopes."""
    rule, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    numbers = rng.standard_normal((51, rows), np.float32)
    numbers[1:] += 0.5 * numbers[:-1]
    heroes = rng.integers(0, 9, (2, rows))
    logit = np.zeros(rows)
    for own in numbers:
        tilts = rule.normal(0, 0.03, (2, 9))
        logit += own * (rule.normal(0, 0.15) + tilts[0, heroes[0]] + tilts[1, heroes[1]])
    columns = {f"x{j}": own for j, own in enumerate(numbers)}
    columns |= {"opponent.hero_card_id": heroes[0], "player.hero_card_id": heroes[1]}
    return pa.table(columns | {"decision": (rng.random(rows) < sigmoid(logit)).astype(np.int8)})
