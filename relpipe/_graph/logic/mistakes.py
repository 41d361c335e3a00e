"""Warning of rules that are valid, but are unlikely to mean what their author intended."""

from collections import defaultdict

from relpipe._core import log
from relpipe._core.names import quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._graph.logic.predicates import SHARES, Predicates
from relpipe._graph.logic.syntax import EQUALS, Formula, Term

_SHOWN = 5


def warn_of_mistakes(engine: Engine, formula: Formula, predicates: Predicates) -> None:
    """Warn of misspelled constants, and of a variable that stands for the keys of two different tables."""
    literals = dict.fromkeys(literal._replace(positive=True) for literal in formula.literals)
    mentions = [term for literal in literals for term in literal.terms]
    tables: dict[str, dict[str, None]] = defaultdict(dict)
    for literal in (literal for literal in literals if literal.predicate not in (EQUALS, SHARES)):
        predicate = predicates[literal]
        for term, domain, table in zip(literal.terms, predicate.domains, predicate.keys, strict=True):
            if term.variable and table:
                tables[term.text][table] = None
            usual = term.text in formula.each or (len(term.text) == 1 and mentions.count(term) > 1)
            if not (term.variable and usual):
                _check_spelling(engine, formula.where, term, domain)
    for variable, (first, *others) in tables.items():
        if others:
            log.warn(
                f"{formula.where}: {variable} stands for a key of both {quoted(first)} and {quoted(others[0])}, so "
                "rows meet only where their ids happen to be equal. Check the order of the arguments."
            )


def _check_spelling(engine: Engine, where: str, term: Term, domain: sql.Sql) -> None:
    """Warn of a constant that is not one of its argument's values, and of a variable that is."""
    select = sql.step("logic/nearest_constants", domain=domain, text=term.text, most=_SHOWN)
    nearest = [value for (value,) in engine.rows(select)]
    if term.variable and term.text in nearest:
        log.warn(
            f"{where}: {term.text} starts in lower case, so it is a variable and stands for every value. "
            f"For the one value, write {quoted(term.text)}."
        )
    elif not term.variable and nearest and term.text not in nearest:
        log.warn(f"{where}: no row has {quoted(term.text)} there. The nearest are {', '.join(map(quoted, nearest))}.")
