"""The functions around the two papers."""

import importlib
from pathlib import Path
from typing import cast

import pandas as pd

from relpipe._api.calls import single_threaded_blas
from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import listed, quoted
from relpipe._core.options import FilePath, check_choice, check_whole
from relpipe._papers import EXPERIMENTS, generator
from relpipe._papers.results import Reproduction


def synthetic(
    setting: str, *, rows: int = 3000, seed: int = 0, paired: bool = False, noise: int = 0
) -> dict[str, pd.DataFrame]:
    """A database from the generator of Dhurandhar and Dobra, fully labeled, whose target is "paper.area".

    The tables are `paper`, `author` and `journal`. All papers with the same `clique` (the paper's L) cite each other:
    the column is a direct group, which the frames remember.

    Args:
        setting: The table of the paper's appendix, "VI" to "XVII".
        rows: How many papers.
        seed: Seeds the draws.
        paired: Give only `paper`, with the author and the journal's association as one column, `pair`.
        noise: How many uninformative columns to add.
    """
    check_choice("setting", setting, generator.SETTINGS)
    check_whole("rows", rows, 1, 100_000_000)
    check_whole("seed", seed, 0, 2**32 - 1)
    check_whole("noise", noise, 0, 10_000)
    return generator.generate(setting, rows, seed, paired=paired, noise=noise)


def reproduce(name: str, *, data: FilePath | None = None, repeats: int | None = None, seed: int = 0) -> Reproduction:
    """Run an experiment of one of the two papers again, and give each published figure beside the measured one.

    Args:
        name: "synthetic", "real", "transformations", "attributes" or "selection".
        data: For "real" and "selection", the folder that holds the public data sets; docs/papers.md lists them.
        repeats: How often to repeat it; by default, as the paper does.
        seed: Seeds all that is random.
    """
    check_choice("experiment", name, EXPERIMENTS)
    check_whole("seed", seed, 0, 2**32 - 1)
    if repeats is not None:
        check_whole("repeats", repeats, 1, 1000)
    experiment = importlib.import_module(f"relpipe._papers.{name}")
    needed, folder = getattr(experiment, "FOLDERS", ()), None if data is None else Path(data).expanduser()
    if needed and folder is None:
        raise UsageError(f"{name} needs --data DIR, a folder that holds {listed(needed)}.")
    if folder and (absent := [each for each in needed if not (folder / each).is_dir()]):
        raise DataError(
            f"{quoted(folder)} has no folder {listed(absent)}. docs/papers.md says where each set comes from."
        )
    with single_threaded_blas():
        return cast(Reproduction, experiment.run(folder, repeats, seed))
