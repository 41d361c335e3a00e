"""Section 6 of Dhurandhar and Dobra: direct links as an attribute, and a shared entity as direct links."""

from pathlib import Path

from relpipe._core import log
from relpipe._core.options import MethodOptions
from relpipe._io.readers.frames import KINDS_ENTRY
from relpipe._methods import MethodSpec
from relpipe._papers.comparison import compare_on_runs, error_rows, quiet_dataset
from relpipe._papers.generator import TARGET, generate
from relpipe._papers.results import Reproduction, ResultRow

_ROWS, _REPEATS = 3000, 10
_STUDIES = (
    ("XIV", "links-to-groups"),
    ("IX", "links-to-groups"),
    ("IX", "entities-to-links"),
    ("XIV", "entities-to-links"),
)
_NOTES = (
    "The paper argues these cases and gives no figures. In XIV only the direct links tell the class; in IX, only the "
    "author.",
    "Training and test rows are one graph, since a group's value must recur for ic to use it.",
    "For entities-to-links, the author is a shared entity and the paper's own links are left out.",
)


def run(data: Path | None, repeats: int | None, seed: int) -> Reproduction:
    """Measure the errors of `ic` and `drn` before and after each transformation."""
    repeats, rows = repeats or _REPEATS, list[ResultRow]()
    specs = [MethodSpec("ic", "ic", MethodOptions("table", seed)), MethodSpec("drn", "drn", MethodOptions(seed=seed))]
    for setting, transform in log.track(_STUDIES, "Settings"):
        tables, ignore = generate(setting, repeats * _ROWS, seed), []
        if transform == "entities-to-links":
            tables["author"].attrs[KINDS_ENTRY], ignore = {"name": "entity"}, ["paper.clique"]
        for applied in (None, transform):
            with quiet_dataset(tables, TARGET, ignore, applied) as dataset:
                evaluation = compare_on_runs(setting, dataset.evidence, specs, _ROWS, (), seed)
            rows += error_rows(setting, evaluation, specs, variant=f"{'after' if applied else 'before'} {transform}")
    return Reproduction("transformations", tuple(rows), _NOTES)
