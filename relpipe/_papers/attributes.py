"""Section 6 of Dhurandhar and Dobra: as uninformative attributes are added, the vote of neighbors gains on the rest."""

from pathlib import Path

import numpy as np

from relpipe._core import log
from relpipe._core.options import MethodOptions
from relpipe._methods import MethodSpec
from relpipe._papers.comparison import compare_on_runs, error_rows, quiet_dataset
from relpipe._papers.generator import TARGET, generate
from relpipe._papers.results import Reproduction, ResultRow

_SETTING, _ROWS, _REPEATS = "VII", 150, 30
_COUNTS = (0, 10, 30, 100, 300)
_NOTES = (
    f"The paper discusses this result of Jensen, Neville and Gallagher, and gives no figures. Here it is setting "
    f"{_SETTING}, where both links and attributes tell the class, with {_ROWS} rows so that variance shows.",
)


def run(data: Path | None, repeats: int | None, seed: int) -> Reproduction:
    """Measure the methods' errors with ever more uninformative attributes."""
    repeats, rows = repeats or _REPEATS, list[ResultRow]()
    specs = [
        MethodSpec("ic", "ic", MethodOptions("rbc", seed)),
        MethodSpec("drn", "drn", MethodOptions(seed=seed)),
        MethodSpec("rdn", "rdn", MethodOptions("rbc", seed, aggregate="mode")),
    ]
    with quiet_dataset(generate(_SETTING, repeats * _ROWS, seed, paired=True, noise=_COUNTS[-1]), TARGET) as dataset:
        for count in log.track(_COUNTS, "Attributes"):
            wanted = {"pair", *(f"noise{at + 1}" for at in range(count))}
            evidence = dataset.evidence.only(
                np.flatnonzero([it.attribute in wanted for it in dataset.evidence.features.names])
            )
            evaluation = compare_on_runs(_SETTING, evidence, specs, _ROWS, (30.0,), seed)
            rows += error_rows(_SETTING, evaluation, specs, variant=f"{count} uninformative attributes")
    return Reproduction("attributes", tuple(rows), _NOTES)
