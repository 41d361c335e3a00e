"""`relpipe.reproduce`: run a paper's experiment again."""

import importlib
from pathlib import Path
from typing import cast

from relpipe._api.call.docstrings import documented
from relpipe._core.checks import check_choice
from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import listed, option, quoted
from relpipe._core.options import FilePath, Options
from relpipe._core.parallel import single_threaded_blas
from relpipe._papers import EXPERIMENTS
from relpipe._papers.results import Reproduction


@documented
def reproduce(name: str, *, data: FilePath | None = None, repeats: int | None = None, seed: int = 0) -> Reproduction:
    """Run an experiment of one of the two papers again.

    Args:
        name: "synthetic", "real", "transformations", "attributes" or "selection".
        data: For "real" and "selection", the folder that holds the public data sets; docs/papers.md lists them.

    Returns:
        A `Reproduction`, which gives each published figure beside the measured one.

    Examples:
        >>> import relpipe
        >>> sorted({row.method for row in relpipe.reproduce("transformations", repeats=1).rows})
        ['drn', 'ic']
    """
    Options("reproduce", locals())
    experiment = importlib.import_module(f"relpipe._papers.{check_choice('experiment', name, EXPERIMENTS)}")
    needed, folder = getattr(experiment, "FOLDERS", ()), None if data is None else Path(data).expanduser()
    if needed and folder is None:
        raise UsageError(f"{name} needs {option('data', 'DIR')}, a folder that holds {listed(needed)}.")
    if folder and (absent := [each for each in needed if not (folder / each).is_dir()]):
        advice = "docs/papers.md says where each set comes from"
        raise DataError(f"{quoted(folder)} has no folder {listed(absent)}. {advice}.")
    with single_threaded_blas():
        return cast(Reproduction, experiment.run(folder, repeats, seed))
