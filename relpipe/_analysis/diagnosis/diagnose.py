"""From a task to its diagnosis."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from relpipe._analysis.diagnosis import gain, ranking, rule, trying
from relpipe._analysis.diagnosis.results import AttributeStatistics, Diagnosis, Level, PathStatistics
from relpipe._analysis.statistics import ChiSquare, Counts, Crossed, counting
from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._core import log, parallel
from relpipe._core.evidence import Evidence, Ints, RelationKind
from relpipe._core.options import MethodOptions
from relpipe._graph.dataset import Dataset
from relpipe._learners.selection.levels import Levels

_MOST_ATTRIBUTES = 5000
_MOST_ROWS = 20_000  # known rows in the attributes' tables
_ROWS_PER_LINE = 20
_MOST_JOINED = 200  # features; the combinations of more do not recur


def diagnose(dataset: Dataset, options: MethodOptions, null: str, tables: SqlEvidence | None = None) -> Diagnosis:
    """With `tables`, the rows stay in the engine."""
    kinds = tables.graph.kinds if tables else dataset.evidence.kinds
    relations, missing = {it.name: it for it in kinds if it.is_path}, dataset.missing
    tried = trying.in_sql(tables, options) if tables else None
    dataset.build_all_views()
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        # The database counts neighbors while this thread, which leaves it alone, learns.
        counted = pool.submit(stack.enter_context, counting(dataset, relations))
        if parallel.threads() == 1:
            counted.result()
        tried = tried or trying.in_memory(dataset.evidence, options)
        counts, evidence, validation, selected = counted.result(), tried.content, tried.validation, tried.selected
        stack.enter_context(log.working("Counting"))
        pairs, reached = {each.path: each for each in counts.pairs()}, counts.reached()
        paths = [
            _path(each, pairs.get(name), reached.get(name, 0) / missing if missing else None, evidence.classes)
            for name, each in relations.items()
        ]
        direct = _direct(counts, tried, null)
        indirect = _indirect(counts, evidence, validation, null, selected=selected)
        attributes = counts.attributes(_MOST_ATTRIBUTES, _MOST_ROWS)
    if selected:
        kept = {name for each in evidence.features.names for name in (each.name, each.attribute)}
        attributes = [each for each in attributes if each.feature in kept]
    cell, measured = rule.cell(direct, indirect), validation.gain()
    ranked = ranking.compare(validation.truth, validation.independent, validation.collective)
    verdict, summary = gain.verdict(measured, ranked, rule.EXPECTATIONS[cell], bool(relations))
    if verdict == "independent" and (stacked := tried.stacked()):
        measured, ranked = stacked.gain(), None
        verdict, summary = gain.verdict(measured, ranked, rule.EXPECTATIONS[cell], linked=True)
    return Diagnosis(
        dataset.name,
        missing,
        null,
        direct,
        indirect,
        cell,
        rule.EXPECTATIONS[cell],
        rule.baseline(cell),
        tried.linkage,
        tuple(sorted(paths, key=lambda each: each.kind)),
        tuple(AttributeStatistics(str(each.feature), *each.test[1:], each.cells) for each in attributes),
        measured,
        ranked,
        verdict,
        summary,
        "auto" if verdict == "collective" else "ic",
        (),
    )


def _path(
    relation: RelationKind, pairs: Crossed | None, share: float | None, classes: tuple[str, ...]
) -> PathStatistics:
    kind = "direct" if relation.direct else "indirect"
    if pairs is None:
        return PathStatistics(relation.name, kind, 0, None, None, None, None, share, {})
    test = pairs.test
    table = np.array([[pairs.cells.get(a, {}).get(b, 0) for b in classes] for a in classes]) / test.n
    by_chance = float(np.square((table.sum(axis=0) + table.sum(axis=1)) / 2).sum())
    homophily = (float(table.trace()) - by_chance) / (1 - by_chance) if by_chance < 1 else None  # Platonov et al.
    corrected = rule.corrected(test.coefficient, len(classes))
    return PathStatistics(
        relation.name, kind, test.n, test.chi_square, test.coefficient, corrected, homophily, share, pairs.cells
    )


def _direct(counts: Counts, tried: trying.Tried, null: str) -> Level:
    """A group is a line of the table only if no row would stand in several."""
    modes, groups = counts.modes(null), counts.groups(null)
    tests: dict[str, tuple[ChiSquare, float]] = {}
    for name, (by_group, linked) in tried.direct.items():
        if test := (groups if by_group else modes).get(name):
            basis = f"the group {name}" if by_group else f"the Mode of the neighbors along {name}"
            tests[basis] = test, linked
    return rule.strongest(tests, len(tried.content.classes), null)


def _indirect(counts: Counts, evidence: Evidence, validation: gain.Validation, null: str, *, selected: bool) -> Level:
    """Features that were selected on these rows would look better in their own table than they are."""
    tests: dict[str, tuple[ChiSquare, float]] = {}
    if evidence.features.names and not selected and (lines := _lines(evidence)) is not None:
        tests["all content features together"] = counts.of_values(lines, evidence.labels[evidence.known], null), 1
    elif evidence.features.names and len(validation.truth):
        tests["what content predicts for a held-out row"] = (
            counts.of_values(validation.independent.argmax(axis=1), validation.truth, null),
            1,
        )
    return rule.strongest(tests, len(evidence.classes), null)


def _lines(evidence: Evidence) -> Ints | None:
    """Each known row's line in the table of all content, unless that table would be too thinly filled."""
    if len(evidence.features.names) > _MOST_JOINED:
        return None
    line = np.zeros(len(evidence.known), np.int64)
    for column in range(len(evidence.features.names)):
        levels = Levels.of(evidence.features.only(np.array([column])).take(evidence.known).matrix())
        codes = levels.matrix @ np.arange(1, len(levels.feature) + 1)
        line = np.unique(line * (len(levels.feature) + 1) + codes.astype(np.int64), return_inverse=True)[1]
        if line.max() >= max(len(line) / _ROWS_PER_LINE, len(evidence.classes)):
            return None
    return line
