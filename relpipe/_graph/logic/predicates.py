"""The predicates that rules can name: the target, tables, columns, and three over the task's views."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from relpipe._core.clauses import Rules
from relpipe._core.errors import DataError
from relpipe._core.names import counted, find_name, quoted
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.plan import Plan
from relpipe._graph.links import ListedPath
from relpipe._graph.logic.syntax import EQUALS, Literal, Term, written
from relpipe._graph.views import listed_links
from relpipe._schema.staging import StagedTable

# Once resolved, the target goes by a name that no rule can spell.
TARGET = "\n"
HAS_FEATURE, LINKED, SHARES = "has_feature", "linked", "shares"
_TRUE = ("true", "yes", "y", "t", "1")

_Arguments = Mapping[str, str | None]  # by name: the table whose rows the argument identifies, if any
_Domains = Mapping[int, Sql | None]  # by position: a SELECT of the argument's constants


@dataclass(frozen=True)
class Predicate:
    """The true atoms of a predicate and the domains of its arguments, as SQL."""

    facts: Sql  # the true atoms, as text in the columns a0, a1, ...
    domains: tuple[Sql, ...]  # for each argument, a SELECT of its constants as `value`
    arguments: tuple[str, ...]  # their names
    keys: tuple[str | None, ...]  # the table whose rows each one identifies, if any


class Predicates:
    """All the predicates of one task. Index it with a resolved literal to get that literal's predicate."""

    def __init__(self, views: Namespace, plan: Plan, pairs: Mapping[ListedPath, Sql], rules: Rules) -> None:
        self._views, self._plan = views, plan
        self.classes = list(plan.target.classes["label"])
        self.rows = sql.text('select cast("row" as varchar) as value, position from {it}', it=views["_index"])
        self.class_numbers = sql.text(
            "select * from {it} as classes (value, position)",
            it=sql.values((label, number) for number, label in enumerate(self.classes)),
        )
        bins = sql.values([("", "", 0.0), *rules.bins])  # the first row only gives the columns their types
        self._features = features = sql.step(
            "logic/features", bins=bins, named_cells=views["_named_cells"], catalog=views["_catalog"]
        )
        own = self._row_key(plan.target.table)
        self._target = Predicate(sql.NULL, (self.rows, self.class_numbers), ("row", "class"), (own, None))
        links = listed_links(views, pairs)
        built_in = {
            HAS_FEATURE: _built_in(features, {"row": own, "feature": None}, {0: self.rows}),
            LINKED: _built_in(links, {"path": None, "source": own, "target": own}, {1: self.rows, 2: self.rows}),
        }
        self._named: dict[str, dict[int, Predicate]] = {name: {len(it.domains): it} for name, it in built_in.items()}
        for name, predicate in self._offered():
            if name not in (*built_in, SHARES, plan.target.column):
                self._named.setdefault(name, {}).setdefault(len(predicate.domains), predicate)

    def __getitem__(self, literal: Literal) -> Predicate:
        return self._target if literal.predicate == TARGET else self._named[literal.predicate][len(literal.terms)]

    def whole_features(self) -> dict[str, str]:
        """Map each constant of `has_feature`, as it is written, to the feature that it is or is a range of."""
        select = sql.text("select distinct feature, whole from ({it}) as features", it=self._features)
        return {written(part): whole for part, whole in self._views.engine.rows(select)}

    def resolve(self, literal: Literal, where: str) -> Literal:
        """Return a literal under its predicate's exact name. One of the target always gets a row and a class."""
        target = self._plan.target.column
        if literal.predicate == EQUALS:
            return literal
        name = find_name(
            literal.predicate, [*dict.fromkeys([target, SHARES, *self._named])], f"{where}: no predicate is named"
        )
        truthy = [label for label in self.classes if label.lower() in _TRUE] if len(self.classes) == 2 else []
        fixed: dict[str, list[tuple[str, ...]]] = {
            target: [("row", "class"), *[("row",)] * bool(truthy)],
            SHARES: [("path", "x", "y")],
        }
        forms = fixed.get(name) or [form.arguments for form in self._named[name].values()]
        if len(literal.terms) not in map(len, forms):
            raise DataError(
                f"{where}: {quoted(name)} takes {counted(len(forms[0]), 'argument')}: {', '.join(forms[0])}. "
                "Correct the atom."
            )
        if name != target:
            return literal._replace(predicate=name)
        row, label = (*literal.terms, Term(truthy[0], False)) if len(literal.terms) == 1 else literal.terms
        if not label.variable:
            label = Term(find_name(label.text, self.classes, f"{where}: the target has no class"), False)
        return Literal(TARGET, (row, label), literal.positive)

    def _offered(self) -> Iterator[tuple[str, Predicate]]:
        """Yield the predicates of tables and columns. Of two with the same name and arity, the first is used."""
        home = self._plan.target.table
        others = [table for table in self._plan.database.tables.values() if table is not home]
        own = list(self._columns(home, self._views["_rows"], sql.name(self._plan.rows.id_column)))
        yield from own
        for table in others:
            texts = [profile.as_text(sql.name(name)) for name, profile in table.profiles.items()]
            parents = {at: self._parent_keys(table, name) for at, name in enumerate(table.profiles)}
            keys = {name: self._identified(table.name, name) for name in table.profiles}
            yield table.name, _predicate(table.relation, texts, parents, keys)
        keyed = [
            (table, list(self._columns(table, table.relation, table.key(table.primary_key))))
            for table in others
            if table.primary_key
        ]
        for table, columns in [(home, own), *keyed]:
            for name, predicate in columns:
                yield f"{table.name}_{name}", predicate
                if sum(name in other.profiles and (name,) != other.primary_key for other in [home, *others]) == 1:
                    yield name, predicate

    def _columns(self, table: StagedTable, relation: Sql, key: Sql) -> Iterator[tuple[str, Predicate]]:
        """Yield column(key, value) for each column of a table, and also column(key) for a boolean one."""
        keys = sql.text("select cast({key} as varchar) as value from {it}", key=key, it=relation)
        for name, profile in table.profiles.items():
            if table is self._plan.target.table and name == self._plan.target.column:
                continue
            text, parent = profile.as_text(sql.name(name)), self._parent_keys(table, name)
            arguments = {"key": self._row_key(table), "value": self._identified(table.name, name)}
            yield name, _predicate(relation, [key, text], {0: keys, 1: parent}, arguments)
            if self._plan.database.columns[table.name][name].kind == "boolean" or profile.family == "boolean":
                true = sql.text(
                    "case when lower({text}) in ({true}) then {key} end",
                    text=text,
                    true=sql.commas(map(sql.literal, _TRUE)),
                    key=key,
                )
                yield name, _predicate(relation, [true], {0: keys}, {"key": self._row_key(table)})

    def _row_key(self, table: StagedTable) -> str | None:
        """Return the table whose rows are identified by this table's key."""
        return self._identified(table.name, table.primary_key[0]) if len(table.primary_key) == 1 else table.name

    def _identified(self, table: str, column: str) -> str | None:
        """Follow a column's foreign keys to their end, and return the table whose primary key that is, if any."""
        parents = {
            (key.table, key.columns): (key.references, key.referenced_columns)
            for key in self._plan.paths.keys
            if key._is_plain
        }
        place: tuple[str, tuple[str, ...]] = table, (column,)
        while place in parents:
            place = parents.pop(place)
        return place[0] if place[1] == self._plan.database.tables[place[0]].primary_key else None

    def _parent_keys(self, table: StagedTable, column: str) -> Sql | None:
        """Return a SELECT of the values that a column refers to, or None if it is not a foreign key."""
        for key in self._plan.paths.keys:
            if (key.table, key.columns) == (table.name, (column,)) and key._is_plain:
                parent, [name] = self._plan.database.tables[key.references], key.referenced_columns
                text = parent.profiles[name].as_text(sql.name(name))
                return sql.step("logic/parent_keys", text=text, parent=parent.relation)
        return None


def _built_in(select: Sql, arguments: _Arguments, domains: _Domains) -> Predicate:
    """Build the predicate whose arguments are the named columns of a SELECT."""
    relation = sql.aliased(sql.subquery(select), "facts")
    return _predicate(relation, [*map(sql.name, arguments)], domains, arguments)


def _predicate(relation: Sql, values: list[Sql], domains: _Domains, arguments: _Arguments) -> Predicate:
    """Build a predicate from a relation. An argument without a domain ranges over the constants that it occurs with."""
    names = [sql.name(f"a{at}") for at in range(len(values))]
    facts = sql.step(
        "logic/facts",
        values=sql.commas(
            sql.text("cast({it} as varchar) as {name}", it=value, name=name)
            for value, name in zip(values, names, strict=True)
        ),
        table=relation,
        filled=sql.joined(" and ", (sql.text("{it} is not null", it=name) for name in names)),
    )
    seen = [sql.text("select distinct {it} as value from ({facts}) as facts", it=name, facts=facts) for name in names]
    ranges = tuple(domains.get(at) or select for at, select in enumerate(seen))
    return Predicate(facts, ranges, tuple(arguments), tuple(arguments.values()))
