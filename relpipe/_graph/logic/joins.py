"""Grounding one clause by a SQL join. A grounding matters only where every literal of evidence is false."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._graph.logic.predicates import SHARES, TARGET, Predicates
from relpipe._graph.logic.syntax import EQUALS, Clause, Term


@dataclass(frozen=True)
class _Source:
    """One relation of a join, and the term that each of its columns stands for."""

    select: Sql
    terms: Mapping[str, Term]  # by column


class Join:
    """The join that grounds a clause. `domains` has each variable's constants, and `each` names the + variables."""

    def __init__(self, clause: Clause, domains: Mapping[str, Sql], each: Sequence[str], predicates: Predicates) -> None:
        self.targets = [literal for literal in clause if literal.predicate == TARGET]
        self._each, self._predicates = each, predicates
        self._lifted = any(literal.predicate == SHARES for literal in clause)
        self._tests = [it for it in clause if it.predicate == EQUALS or (it.positive and it.predicate != TARGET)]
        self._sources = [
            _Source(predicates[literal].facts, {f"a{at}": term for at, term in enumerate(literal.terms)})
            for literal in clause
            if literal not in self._tests and literal.predicate not in (TARGET, SHARES)
        ]
        self._places: dict[str, int] = {}  # the source of each output column
        for at, literal in enumerate(self.targets):
            for column, select, term in zip(("row", "class"), predicates[literal].domains, literal.terms, strict=True):
                if column == "class" or not self._lifted:
                    self._places[f"{column}{at}"] = len(self._sources)
                    self._sources.append(_Source(select, {"value": term}))
        bound = {term for source in self._sources for term in source.terms.values()}
        loose = [*(term for literal in self._tests for term in literal.terms), *(Term(name, True) for name in each)]
        for term in dict.fromkeys(term for term in loose if term.variable and term not in bound):
            self._sources.append(_Source(domains[term.text], {"value": term}))

    def estimate(self, engine: Engine) -> float:
        """Estimate the rows of the join, from each source's fan-out on the terms that earlier ones have bound."""
        pending, bound, size = list(self._sources), set[Term](), 1.0
        while pending:
            source = max(pending, key=lambda source: not bound.isdisjoint(source.terms.values()))
            pending.remove(source)
            terms = {sql.name(column): term for column, term in source.terms.items()}
            constants = [_equal(column, sql.literal(term.text)) for column, term in terms.items() if not term.variable]
            joined = sql.commas(column for column, term in terms.items() if term in bound) or sql.text("()")
            select = sql.step("logic/fan_out", facts=source.select, constants=_all(constants), joined=joined)
            size *= engine.record(select)["fan_out"]
            bound |= {term for term in source.terms.values() if term.variable}
        return size

    def select(self, number: int, width: int) -> Sql:
        """Return the SELECT of the groundings, with the columns clause, each0, ..., row0, class0, ... and count.

        There are `width` pairs of row and class. Those past the clause's own atoms hold -1.
        """
        values: dict[Term, Sql] = {}
        conditions = []
        for at, source in enumerate(self._sources):
            for column, term in source.terms.items():
                here = sql.name(f"s{at}", column)
                first = values.setdefault(term, here if term.variable else sql.literal(term.text))
                conditions += [_equal(here, first)] if first != here else []
        columns = [sql.aliased(values[Term(name, True)], f"each{at}") for at, name in enumerate(self._each)]
        for name in (f"{column}{at}" for at in range(width) for column in ("row", "class")):
            value = sql.name(f"s{self._places[name]}", "position") if name in self._places else sql.literal(-1)
            columns.append(sql.aliased(sql.text("cast({it} as integer)", it=value), name))
        return sql.step(
            "logic/groundings",
            clause=number,
            columns=sql.commas(columns),
            sources=sql.commas(
                sql.aliased(sql.subquery(source.select), f"s{at}") for at, source in enumerate(self._sources)
            ),
            conditions=_all([*conditions, *self._false_evidence(values)]),
        )

    def _false_evidence(self, values: Mapping[Term, Sql]) -> Iterator[Sql]:
        """Yield the conditions under which the equalities and the positive literals of evidence are false."""
        for literal in self._tests:
            terms = [values[term] if term.variable else sql.literal(term.text) for term in literal.terms]
            if literal.predicate == EQUALS:
                yield sql.text("not ({it})", it=_equal(*terms)) if literal.positive else _equal(*terms)
            else:
                same = _all([_equal(sql.name("facts", f"a{at}"), term) for at, term in enumerate(terms)])
                facts = self._predicates[literal].facts
                yield sql.text("not exists (select 1 from ({facts}) as facts where {same})", facts=facts, same=same)


def _equal(first: Sql, second: Sql) -> Sql:
    return sql.text("{first} = {second}", first=first, second=second)


def _all(conditions: Sequence[Sql]) -> Sql:
    return sql.joined(" and ", conditions) or sql.literal(True)
