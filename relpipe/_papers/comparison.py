"""What the experiments of Dhurandhar and Dobra share: their splits, and an evaluation as the cells of their tables."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np

from relpipe._analysis.diagnosis.results import Diagnosis
from relpipe._analysis.evaluation.comparison import Entry
from relpipe._analysis.evaluation.results import Evaluation
from relpipe._core import log
from relpipe._core.options import SourceOptions, TaskOptions
from relpipe._graph.dataset import Dataset
from relpipe._papers.published import KNOWN, Errors
from relpipe._papers.results import MapPoint, ResultRow
from relpipe._schema.catalog import Catalog
from relpipe._task.splits import Split

_LEVEL = 0.05


@contextmanager
def quiet_dataset(
    source: object, target: str, ignore: Sequence[str] = (), transform: str | None = None
) -> Iterator[Dataset]:
    """The data is the experiment's own, so nothing that is noticed in it concerns the user."""
    with log.recorded([], silent=True), closing(Catalog(source, SourceOptions(ignore=ignore))) as catalog:
        yield Dataset(catalog, target, TaskOptions(transform=transform))


def held_out(repeats: int, rows: int) -> list[list[Split]]:
    """The generator's rows are independent, so each run of them is a fresh data set. Two thirds of it train."""
    return [
        [Split(*np.split(np.arange(start, start + rows), [2 * rows // 3]))] for start in range(0, repeats * rows, rows)
    ]


def error_rows(
    setting: str, evaluation: Evaluation, entries: Sequence[Entry], published: Errors | None = None, **facts: str | None
) -> Iterator[ResultRow]:
    learners = {entry.name: entry.method_options.learner for entry in entries}
    p_values = {(each.method, each.known): each.p_value for each in evaluation.comparisons if each.against == "ic"}
    for result in evaluation.results:
        stated = getattr(published, result.method, None)
        yield ResultRow(
            setting=setting,
            method=result.method,
            known=result.known,
            measure="error",
            published=(stated[KNOWN.index(result.known)] if stated else None) if isinstance(stated, tuple) else stated,
            measured=1 - result.accuracy,
            standard_error=result.standard_error,
            p_value=p_values.get((result.method, result.known)),
            learner=learners[result.method],
            **facts,
        )


def table_line(
    setting: str,
    diagnosis: Diagnosis,
    evaluation: Evaluation,
    entries: Sequence[Entry],
    published: Errors,
    split: str | None,
) -> tuple[list[ResultRow], MapPoint]:
    direct, indirect = diagnosis.direct, diagnosis.indirect
    rows = [
        ResultRow(setting=setting, measure="AD", published=published.ad, measured=direct.coefficient),
        ResultRow(setting=setting, measure="AID", published=published.aid, measured=indirect.coefficient),
        *error_rows(setting, evaluation, entries, published, split=split),
    ]
    gains = [it for it in evaluation.comparisons if it.against == "ic" and it.method in ("mln", "rdn") and it.known]
    significant = all(it.difference > 0 and it.p_value is not None and it.p_value < _LEVEL for it in gains)
    gain = float(np.mean([each.difference for each in gains]))
    return rows, MapPoint(
        setting, direct.corrected, indirect.corrected, diagnosis.cell, diagnosis.expectation, gain, significant
    )
