"""An expression over one row's own columns: a filter, or an outcome of the row itself."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass

from relpipe._core.errors import DataError
from relpipe._core.names import option, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine, explained
from relpipe._engines.duckdb import calculator
from relpipe._engines.sql import Sql
from relpipe._questions.expressions.checking import Grammar
from relpipe._questions.expressions.days import narrow_days
from relpipe._questions.expressions.syntax import Node, as_sql, as_tree, nodes
from relpipe._questions.expressions.zones import remove_zones
from relpipe._schema.profiles import Profile, profiles
from relpipe._schema.staging import StagedTable

AS_OF = "as_of"
_ANY_TIME = sql.text("cast('2000-01-01' as timestamp)")
_BLANKS: Mapping[str | None, Sql] = {
    "date": sql.text("cast(null as date)"),
    "number": sql.text("cast(null as double)"),
}
_ADVICE = {
    "where": "Write one condition on a row's own columns, such as \"plan <> 'trial'\".",
    "items_where": 'Write one condition on an item\'s own columns, such as "in_stock".',
    "outcome": 'Write one expression over a row\'s own columns, such as "delivered_at > promised_at". '
    "To sum up its next events, pass --events and --within too.",
}


@dataclass(frozen=True)
class RowExpression:
    """An expression that has passed the checks."""

    option: str  # that it was given to
    table: StagedTable
    columns: tuple[str, ...]  # of the table, that it reads
    _tree: Node

    @classmethod
    def read(cls, name: str, text: str, table: StagedTable, *, has_cutoff: bool = False) -> "RowExpression":
        """Parse the value of an option. If the rows have a cutoff, it may read that as `as_of`."""
        grammar = Grammar(name, table, _ADVICE[name], further_names=[AS_OF] if has_cutoff else [])
        with calculator() as parser:
            root, names = grammar.parse(parser, text)
            remove_zones(parser, root, table)
            narrow_days(parser, root, table)
        return cls(name, table, tuple(column for column in names if column in table.profiles), root)

    def over(self, values: Mapping[str, Sql]) -> Sql:
        """Return its SQL, given that of each column and of any `as_of`."""
        root = copy.deepcopy(self._tree)
        with calculator() as parser:
            for node in [node for node in nodes(root) if node["class"] == "COLUMN_REF"]:
                [name] = node["column_names"]
                value = as_tree(parser, self._if_blank(name) or values[name])
                node.clear()
                node.update(value)
            return sql.subquery(as_sql(parser, root))

    def _if_blank(self, name: str) -> Sql | None:
        """Return a NULL of the right type for a column that is text only because it is all blank."""
        profile = self.table.profiles.get(name)
        if not profile or profile.filled or profile.family != "text":
            return None
        declared = self.table.rules.columns.get(name)
        return _BLANKS.get(declared.kind if declared else None, sql.NULL)

    @property
    def over_typed(self) -> Sql:
        """Its SQL over the table as `typed`."""
        return self.over({AS_OF: _ANY_TIME} | {column: sql.name("typed", column) for column in self.columns})

    def profile(self, engine: Engine) -> Profile:
        """Compute it for every row, and return its type. Raise an error that says why, if that fails."""
        table = self.table
        values = sql.text("(select {value} as value from {it} as typed)", value=self.over_typed, it=table.relation)
        unread = (
            f"{quoted(f'{table.name}.{column}')} was read as text: {conversion.doubt}. {conversion.fix}."
            for column in self.columns
            if (conversion := table.conversions.get(column)) and conversion.doubt and conversion.fix
        )
        fix = next(unread, "Correct it. `relpipe schema` shows how each column was read.")
        with explained(f"{option(self.option)} cannot be computed", fix):
            return profiles(engine, values, engine.columns(values), table.rows)["value"]

    def check_condition(self, engine: Engine) -> None:
        """Raise unless it is true or false."""
        if (profile := self.profile(engine)).family != "boolean":
            raise DataError(f"{option(self.option)} is of type {profile.type}. {_ADVICE[self.option]}")

    def unmet(self, engine: Engine, when: str = "") -> DataError:
        """Return the error for a condition that no row meets, with some values of the first column that it reads."""
        examples = ""
        for column in self.columns[:1]:
            text = sql.text("cast({it} as varchar)", it=sql.name(column))
            select = "select {text} from {table} where {text} is not null group by 1 order by count(*) desc, 1 limit 4"
            values = [value[:40] for (value,) in engine.rows(sql.text(select, text=text, table=self.table.relation))]
            spelled = ", ".join(sql.literal(value) for value in values)
            examples = f" {quoted(column)} has values such as {spelled}." if values else f" {quoted(column)} is blank."
        return DataError(
            f"no row of {quoted(self.table.name_in_source)} meets {option(self.option)}{when}.{examples} "
            "Loosen it, or check its spelling."
        )
