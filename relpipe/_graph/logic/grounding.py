"""Grounding rules, given or generated from the schema, into clauses about the target.

No label is read, so the same clauses serve every fold.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from relpipe._core import log
from relpipe._core.clauses import Clauses, Logic, Rules, Template
from relpipe._core.errors import DataError, UsageError
from relpipe._core.evidence import Evidence, Links, Memberships
from relpipe._core.names import counted, find_name, option, quoted
from relpipe._core.options import MethodOptions
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.plan import Plan
from relpipe._graph.links import ListedPath
from relpipe._graph.logic.joins import Join
from relpipe._graph.logic.mistakes import warn_of_mistakes
from relpipe._graph.logic.predicates import HAS_FEATURE, LINKED, SHARES, TARGET, Predicates
from relpipe._graph.logic.syntax import EQUALS, Clause, Formula, parse, written
from relpipe._io.readers.text_files import read_text


def read_rules(views: Namespace, options: MethodOptions) -> Rules:
    """Read the rules file, if there is one, and compute the ranges in which numbers become facts."""
    path = Path(options.rules or "").expanduser()
    text = read_text(path, None) if options.rules else None
    bins = views.engine.rows(sql.step("logic/bins", named_cells=views["_named_cells"], catalog=views["_catalog"]))
    return Rules(text, path.name, bins, options.hops, options.max_groundings, bool(options.features))


def ground(views: Namespace, plan: Plan, pairs: Mapping[ListedPath, Sql], evidence: Evidence, rules: Rules) -> Logic:
    """Ground the rules against the task's tables. Raise first if there would be more clauses than the limit."""
    if plan.timing.columns:
        raise UsageError("mln cannot keep to a time, since its clauses work both ways. Use ica, gibbs or rdn.")
    engine, predicates = views.engine, Predicates(views, plan, pairs, rules)
    formulas = _formulas(plan.target.column, predicates, evidence, rules)
    shared = {relation.name: at for at, relation in enumerate(evidence.relations) if isinstance(relation, Memberships)}
    paths = [[_shared_path(clause, shared, formula.where) for clause in formula.clauses] for formula in formulas]
    joins = [_joins(formula, predicates) for formula in formulas]
    classes = len(evidence.classes)
    sizes = [
        sum(join.estimate(engine) * (1 if at is None else classes) for join, at in zip(*pair, strict=True))
        for pair in zip(joins, paths, strict=True)
    ]
    if sum(sizes) > rules.max_groundings:
        largest = formulas[int(np.argmax(sizes))]
        raise DataError(
            f"the rules would make about {sum(sizes):,.0f} ground clauses, past the limit of "
            f"{rules.max_groundings:,}; "
            f"most come from {largest.where}: {largest.template.format(*('+' + name for name in largest.each))}. "
            f"Write narrower {option('rules')}, raise {option('max_groundings')}, or use ica."
        )
    for formula in formulas if rules.text else ():
        warn_of_mistakes(engine, formula, predicates)
    templates: list[Template] = []
    wholes = predicates.whole_features() if rules.selects else {}
    blocks: dict[int | None, list[Clauses]] = {None: []}
    for formula, its_joins, its_paths in log.track(list(zip(formulas, joins, paths, strict=True)), "Grounding"):
        constants, found = _fetch(views, formula, its_joins)
        if rules.text and not any(len(clauses.count) for clauses in found):
            log.warn(f"{formula.where} applies to no row. Check its constants, and the order of its arguments.")
        first = sum(len(template.constants) for template in templates)
        templates.append(_template(formula, constants, wholes))
        for at, clauses in zip(its_paths, found, strict=True):
            blocks.setdefault(at, []).append(replace(clauses, weight=clauses.weight + first))
    lifted = {at: Clauses.stack(block) for at, block in blocks.items() if at is not None}
    return Logic(tuple(templates), Clauses.stack(blocks[None]).simplified(), lifted, generated=not rules.text)


def _formulas(column: str, predicates: Predicates, evidence: Evidence, rules: Rules) -> list[Formula]:
    """Return the formulas about the target: the user's if there is a rules file, and otherwise generated ones."""
    label = column if column.isidentifier() else quoted(column)
    prior = f"{label}(x, +c)"
    if rules.text is not None:
        stated = parse(rules.text, rules.file)
    else:
        stated = parse("\n".join([prior, *_from_schema(label, evidence, rules.hops)]), "the generated rules")
    formulas = list(_about_target(stated, predicates))
    if not formulas:
        raise DataError(f"no rule of {quoted(rules.file)} is about the target. Write one with {label}(x, c).")
    if len(formulas) < len(stated):
        log.note(f"Passed over {counted(len(stated) - len(formulas), 'rule')} without the target, as mere evidence.")
    # As in Alchemy, learning gets a unit clause, so that no other weight has to stand for the class shares.
    learns = any(formula.weight is None for formula in formulas)
    if learns and not any(len(clause) == 1 for formula in formulas for clause in formula.clauses):
        return [*_about_target(parse(prior, "the class prior"), predicates), *formulas]
    return formulas


def _from_schema(label: str, evidence: Evidence, hops: int) -> Iterator[str]:
    """Yield the default rules: one for the features, and up to two for each relation."""
    yield f"has_feature(x, +f) => {label}(x, +c)"
    for relation in evidence.relations:
        if isinstance(relation, Memberships) or relation.direction == "forward":
            link = f"{LINKED if isinstance(relation, Links) else SHARES}({quoted(relation.name)}, x, y)"
            yield f"{link} ^ {label}(x, c) => {label}(y, c)"
            yield f"{link} ^ {label}(x, +c) => {label}(y, +d)"
        elif relation.direction == "both" and hops > 1:
            path = quoted(relation.name)
            yield f"{LINKED}({path}, x, y) ^ {LINKED}({path}, y, z) ^ x != z ^ {label}(x, c) => {label}(z, c)"


def _about_target(formulas: Sequence[Formula], predicates: Predicates) -> Iterator[Formula]:
    """Resolve the predicates of the formulas, and yield those formulas that mention the target."""
    for formula in formulas:
        clauses = tuple(tuple(predicates.resolve(it, formula.where) for it in clause) for clause in formula.clauses)
        if any(literal.predicate == TARGET for clause in clauses for literal in clause):
            yield replace(formula, clauses=clauses)


def _joins(formula: Formula, predicates: Predicates) -> list[Join]:
    """Return the join that grounds each clause of a formula."""
    literals = formula.literals
    domains: dict[str, Sql] = {}
    for literal in (literal for literal in literals if literal.predicate not in (EQUALS, SHARES)):
        for term, domain in zip(literal.terms, predicates[literal].domains, strict=True):
            if term.variable:
                domains.setdefault(term.text, domain)
    for term in (term for literal in literals for term in literal.terms if term.variable and term.text not in domains):
        raise DataError(f"{formula.where}: nothing says what {term.text} ranges over. Use it in a table or a column.")
    return [Join(clause, domains, formula.each, predicates) for clause in formula.clauses]


def _shared_path(clause: Clause, shared: Mapping[str, int], where: str) -> int | None:
    """Return the index of the relation that a clause names in `shares`, or None if it has no such atom.

    The pairs of such a relation are counted for each entity, and never listed.
    """
    atom = next((literal for literal in clause if literal.predicate == SHARES), None)
    if atom is None:
        return None
    path, *rows = atom.terms
    fits = len(clause) == 3 and not atom.positive and not path.variable and all(term.variable for term in rows)
    if not fits or {it.terms[0] for it in clause if it.predicate == TARGET} != set(rows) or rows[0] == rows[1]:
        raise DataError(
            f'{where}: shares has one form, shares("path", x, y) ^ target(x, c) => target(y, d). '
            "For another, join the tables."
        )
    return shared[find_name(path.text, list(shared), f"{where}: no rows share an entity along")]


def _template(formula: Formula, constants: list[tuple[str, ...]], wholes: Mapping[str, str]) -> Template:
    """Build a formula's template, with the paths and features that feature selection needs in order to drop it."""
    literals = formula.literals
    paths = frozenset(it.terms[0].text for it in literals if it.predicate == LINKED and not it.terms[0].variable)
    features: list[str | None] = []
    for term in (literal.terms[1] for literal in literals if literal.predicate == HAS_FEATURE and wholes):
        if term.variable and term.text in formula.each:
            features = [wholes.get(values[formula.each.index(term.text)]) for values in constants]
    return Template(formula.template, constants, formula.weight, paths, features)


def _fetch(views: Namespace, formula: Formula, joins: Sequence[Join]) -> tuple[list[tuple[str, ...]], list[Clauses]]:
    """Return the values of the + variables for each of a formula's weights, and the groundings of each clause."""
    engine = views.engine
    width, table = max(len(join.targets) for join in joins), views["_groundings"]
    each = sql.commas(sql.name(f"each{at}") for at in range(len(formula.each))) or sql.text("cast(0 as integer)")
    selects = sql.union(join.select(at, width) for at, join in enumerate(joins) if join.targets)
    atoms = [f"{column}{at}" for at in range(width) for column in ("row", "class")]
    with engine.transaction(keep=False):
        engine.materialize(table, sql.step("logic/numbered", each=each, groundings=selects))
        named = engine.rows(sql.text("select distinct weight, {each} from {it} order by weight", each=each, it=table))
        columns = sql.commas(map(sql.name, ["clause", *atoms, "weight", "count"]))
        cells = engine.arrays(sql.text("select {columns} from {it} order by all", columns=columns, it=table))
    constants = [tuple(map(written, values[1:])) if formula.each else () for values in named]
    # Alchemy's convention: a formula's clauses share its weight equally.
    share = 1.0 if formula.weight == math.inf else 1 / len(joins)
    found = []
    for at, join in enumerate(joins):
        mine = cells["clause"] == at
        rows, classes = (np.column_stack([cells[name][mine] for name in atoms[start::2]]) for start in (0, 1))
        signs = [literal.positive for literal in join.targets] + [False] * (width - len(join.targets))
        found.append(
            Clauses(rows, classes, np.tile(signs, (len(rows), 1)), cells["weight"][mine], cells["count"][mine] * share)
        )
    return constants, found
