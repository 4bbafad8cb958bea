"""The bundled samples, one for each built-in recipe. `python -m` on this module writes them anew."""

import gzip
import io
import json
from pathlib import Path

_FOLDER = "data/01_raw"
_SAMPLES = {
    "auto": ("simulated_churn_{}.csv.gz", "churned"),
    "hearthstone": ("simulated_games_{}.jsonl.gz", "decision"),
    "clicks": ("simulated_clicks_{}.tsv.gz", "c1"),
}


def sample_setting(what: str, recipe: str) -> str:
    """The `label` of the sample that suits a recipe, or the path of its `train` or `test` rows."""
    family = "auto" if Path(recipe).suffix else recipe.partition("_")[0]
    name, label = _SAMPLES.get(family, _SAMPLES["auto"])
    return label if what == "label" else f"{_FOLDER}/{name.format(what)}"


def sample_bytes(recipe: str, side: str) -> bytes:
    import pyarrow.csv

    from ensemble_pipeline.simulate.churn import churn_rows
    from ensemble_pipeline.simulate.clicks import click_rows, write_log
    from ensemble_pipeline.simulate.games import game_states

    seed, size = {"train": (1, 4), "test": (2, 1)}[side]
    file = io.BytesIO()
    if recipe == "hearthstone":
        file.writelines(
            json.dumps(state).encode() + b"\n" for state in game_states(300 * size, seed)
        )
    elif recipe == "clicks":
        write_log(click_rows(2000 * size, seed), file)
    else:
        pyarrow.csv.write_csv(churn_rows(1500 * size, seed), file)
    return file.getvalue()


if __name__ == "__main__":
    for recipe_name in _SAMPLES:
        for rows in ("train", "test"):
            contents = gzip.compress(sample_bytes(recipe_name, rows), mtime=0)
            Path(sample_setting(rows, recipe_name)).write_bytes(contents)
