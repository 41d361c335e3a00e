"""From a task to its diagnosis."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from relpipe import _notes, _parallel
from relpipe._diagnosis import gain, ranking, rule
from relpipe._diagnosis.results import Attribute, Diagnosis, Level, Path
from relpipe._evidence import Evidence, Ints, Links, Relation
from relpipe._methods import selecting
from relpipe._options import Settings
from relpipe._selection.levels import Levels
from relpipe._views.statistics import ChiSquare, Counts, Crossed, counting
from relpipe._views.task import Task

_MOST_ATTRIBUTES = 5000
_MOST_ROWS = 20_000  # known rows in the attributes' tables
_ROWS_PER_LINE = 20
_MOST_JOINED = 200  # features; the combinations of more do not recur


def diagnose(task: Task, settings: Settings, null: str) -> Diagnosis:
    whole = task.evidence
    settings = selecting.settled("ica", whole, settings)
    selection = selecting.select("ica", whole, settings)
    for line in selection.notes(whole):
        _notes.note(line)
    evidence = selection.of(whole)
    relations = {name: whole.relations[places[0]] for name, places in whole.paths.items()}
    task.build_all_views()
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        # The database counts neighbors while this thread, which leaves it alone, learns.
        counted = pool.submit(stack.enter_context, counting(task, relations))
        if _parallel.threads() == 1:
            counted.result()
        validation = gain.validate(whole, settings)
        linked = linkage([each for each in relations.values() if each.direct], len(whole.labels))
        counts = counted.result()
        stack.enter_context(_notes.working("Counting"))
        pairs, reached = {each.path: each for each in counts.pairs()}, counts.reached()
        paths = [_path(each, pairs.get(name), reached.get(name, 0), whole) for name, each in relations.items()]
        direct = _direct(counts, evidence, null)
        selected = len(evidence.features.names) < len(whole.features.names)
        indirect = _indirect(counts, evidence, validation, null, selected=selected)
        attributes = counts.attributes(_MOST_ATTRIBUTES, _MOST_ROWS)
    if selected:
        kept = {name for each in evidence.features.names for name in (each.name, each.attribute)}
        attributes = [each for each in attributes if each.feature in kept]
    cell, measured = rule.cell(direct, indirect), validation.gain()
    ranked = ranking.compare(validation.truth, validation.independent, validation.collective)
    verdict, summary = gain.verdict(measured, ranked, rule.EXPECTATIONS[cell], bool(relations))
    if verdict == "independent" and (stacked := gain.through_attributes(whole, settings)):
        measured, ranked = stacked.gain(), None
        verdict, summary = gain.verdict(measured, ranked, rule.EXPECTATIONS[cell], linked=True)
    return Diagnosis(
        task.name,
        len(whole.hidden),
        null,
        direct,
        indirect,
        cell,
        rule.EXPECTATIONS[cell],
        rule.baseline(cell),
        linked,
        tuple(sorted(paths, key=lambda each: each.kind)),
        tuple(Attribute(str(each.feature), *each.test[1:], each.cells) for each in attributes),
        measured,
        ranked,
        verdict,
        summary,
        "auto" if verdict == "collective" else "ic",
        (),
    )


def _path(relation: Relation, pairs: Crossed | None, reached: int, evidence: Evidence) -> Path:
    kind, share = (
        "direct" if relation.direct else "indirect",
        reached / len(evidence.hidden) if len(evidence.hidden) else None,
    )
    if pairs is None:
        return Path(relation.name, kind, 0, None, None, None, None, share, {})
    test, classes = pairs.test, evidence.classes
    table = np.array([[pairs.cells.get(a, {}).get(b, 0) for b in classes] for a in classes]) / test.n
    by_chance = float(np.square((table.sum(axis=0) + table.sum(axis=1)) / 2).sum())
    homophily = (float(table.trace()) - by_chance) / (1 - by_chance) if by_chance < 1 else None  # Platonov et al.
    corrected = rule.corrected(test.coefficient, len(classes))
    return Path(
        relation.name, kind, test.n, test.chi_square, test.coefficient, corrected, homophily, share, pairs.cells
    )


def _direct(counts: Counts, evidence: Evidence, null: str) -> Level:
    modes, groups = counts.modes(null), counts.groups(null)
    tests: dict[str, tuple[ChiSquare, float]] = {}
    for name, (at, *_) in evidence.paths.items():
        relation = evidence.relations[at]
        degrees = np.diff(relation.matrix.indptr)
        by_group = not isinstance(relation, Links) and degrees.max() == 1  # else a row would stand in several lines
        if relation.direct and (test := (groups if by_group else modes).get(name)):
            basis = f"the group {name}" if by_group else f"the Mode of the neighbors along {name}"
            tests[basis] = test, float(np.mean(degrees > 0))
    return rule.strongest(tests, len(evidence.classes), null)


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


def linkage(relations: list[Relation], rows: int) -> float:
    """The paper's (N - k) / (N - 1), for N rows in k components."""
    if not relations:
        return 0.0
    links = [each.matrix for each in relations if isinstance(each, Links)] or [sparse.csr_array((rows, rows))]
    graph = sparse.hstack(
        [sum(links[1:], links[0]), *(each.matrix for each in relations if not isinstance(each, Links))], format="csr"
    )
    graph.resize((graph.shape[1],) * 2)
    components = len(np.unique(connected_components(graph, directed=False)[1][:rows]))
    return (rows - components) / (rows - 1)
