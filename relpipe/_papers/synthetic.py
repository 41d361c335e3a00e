"""The synthetic lines of Tables IV and V of Dhurandhar and Dobra, and Figure 7a."""

from pathlib import Path

from relpipe._analysis.diagnosis.diagnose import diagnose
from relpipe._analysis.evaluation.comparison import Entry, compare
from relpipe._core import log
from relpipe._core.options import EvaluationOptions, MethodOptions
from relpipe._papers.comparison import held_out, quiet_dataset, table_line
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
    repeats = repeats or _REPEATS
    entries = [
        Entry("ic", "ic", MethodOptions("table", seed)),
        Entry("drn", "drn", MethodOptions(seed=seed)),
        Entry("rdn", "rdn", MethodOptions("rbc", seed, aggregate="mode")),
        Entry("mln", "mln", MethodOptions(seed=seed)),
    ]
    rows, places = [], []
    for setting in log.track([each for each in ERRORS if each in SETTINGS], "Settings"):
        tables = generate(setting, repeats * _ROWS, seed + SETTINGS.index(setting), paired=True)
        with quiet_dataset(tables, TARGET) as dataset:
            evidence, protocol = (
                dataset.evidence_for(["mln"], MethodOptions()),
                EvaluationOptions(known=KNOWN, test="paired"),
            )
            evaluation = compare(setting, evidence, entries, held_out(repeats, _ROWS), protocol, seed)
            diagnosis = diagnose(dataset, MethodOptions(seed=seed), "uniform")
        line, place = table_line(setting, diagnosis, evaluation, entries, ERRORS[setting], None)
        rows += line
        places.append(place)
    return Reproduction("synthetic", tuple(rows), _NOTES, tuple(places))
