"""The synthetic lines of Tables IV and V of Dhurandhar and Dobra, and Figure 7a."""

from pathlib import Path

from relpipe._analysis.diagnosis.levels import measure_levels
from relpipe._backends.memory.backend import MemoryBackend
from relpipe._core import log
from relpipe._core.options import MethodOptions
from relpipe._methods import MethodSpec
from relpipe._papers.comparison import compare_on_runs, quiet_dataset, table_line
from relpipe._papers.generator import SETTINGS, TARGET, generate
from relpipe._papers.published import ERRORS, KNOWN
from relpipe._papers.results import Reproduction

_ROWS, _REPEATS = 3000, 50
_NOTES = (
    "Training and test rows are separate graphs, in each of which all rows with the same L are linked.",
    "Every method gets X and Y as one attribute, as in the paper's table; rdn conditions on the Mode of the neighbors.",
    "AD and AID are against equal counts in all cells, as in the paper's appendix, over the rows of all repeats.",
    "The last row of setting VII is missing from the paper's text, and is a guess.",
)


def run(data: Path | None, repeats: int | None, seed: int) -> Reproduction:
    """Measure AD, AID and the methods' errors in each setting."""
    repeats = repeats or _REPEATS
    specs = [
        MethodSpec("ic", "ic", MethodOptions("table", seed)),
        MethodSpec("drn", "drn", MethodOptions(seed=seed)),
        MethodSpec("rdn", "rdn", MethodOptions("rbc", seed, aggregate="mode")),
        MethodSpec("mln", "mln", MethodOptions(seed=seed)),
    ]
    rows, places = [], []
    for setting in log.track([each for each in ERRORS if each in SETTINGS], "Settings"):
        tables = generate(setting, repeats * _ROWS, seed + SETTINGS.index(setting), paired=True)
        with quiet_dataset(tables, TARGET) as dataset:
            evaluation = compare_on_runs(setting, dataset.grounded(MethodOptions()), specs, _ROWS, KNOWN, seed)
            levels = measure_levels(dataset, MemoryBackend(dataset.evidence), MethodOptions(seed=seed), "uniform")
        line, place = table_line(setting, levels, evaluation, specs, ERRORS[setting], None)
        rows += line
        places.append(place)
    return Reproduction("synthetic", tuple(rows), _NOTES, tuple(places))
