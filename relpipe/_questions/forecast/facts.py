"""What is known of a forecast's rows that others may share: parts of their key, parents and categories."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.paths import Paths
from relpipe._paths.timing import Timing
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.joining import child_value, parent_value

_MOST_GROUPINGS = 3


@dataclass(frozen=True)
class Fact:
    """A column of the table that is asked about, or of one of its parents."""

    table: str
    column: str
    parent: ForeignKey | None  # that leads to its table

    def as_text(self, database: StagedDatabase, parents: Sequence[ForeignKey]) -> Sql:
        """Return its SQL over the relation that `with_parents` gives."""
        alias = f"parent_{parents.index(self.parent)}" if self.parent else "asked"
        return database.tables[self.table].profiles[self.column].as_text(sql.name(alias, self.column))


def facts_of(timing: Timing, paths: Paths, asked: str) -> Iterator[Fact]:
    """Yield the facts that hold at any time: those of keys first, and a row's own before its parents'."""
    database = timing.database
    parents = [
        key
        for key in paths.keys
        if key.table == asked != key.references and key._is_plain and key.references in paths.tables
    ]
    places: list[tuple[str, ForeignKey | None]] = [(asked, None), *((key.references, key) for key in parents)]
    of_categories = []
    for table, parent in places:
        in_keys = {column for key in paths.keys if key.table == table and key._is_plain for column in key.columns}
        in_keys |= set() if parent else set(database.tables[table].primary_key)
        dates = timing.of(table)
        unusable = {*dates.overwritten, *dates.revealed, *dates.spellings, *database.tables[table].ignored}
        for column in database.columns[table].values():
            if column.name in in_keys - unusable:
                yield Fact(table, column.name, parent)
            elif column.kind in ("category", "boolean", "entity", "group") and column.name not in unusable:
                of_categories.append(Fact(table, column.name, parent))
    yield from of_categories


def groupings_of(timing: Timing, paths: Paths, asked: str) -> tuple[Fact, ...]:
    """Return the nearest facts that put the rows into groups, the widest first."""
    tables = timing.database.tables

    def group_count(fact: Fact) -> int:
        return tables[fact.table].profiles[fact.column].distinct

    shared = [fact for fact in facts_of(timing, paths, asked) if 2 <= group_count(fact) <= tables[asked].rows / 2]
    return tuple(sorted(shared[:_MOST_GROUPINGS], key=group_count))


def parents_of(facts: Sequence[Fact]) -> list[ForeignKey]:
    """Return the keys that it takes to read some facts."""
    return list(dict.fromkeys(fact.parent for fact in facts if fact.parent))


def with_parents(database: StagedDatabase, asked: str, parents: Sequence[ForeignKey]) -> Sql:
    """Return a FROM clause with the table as `asked`, joined to some of its parents."""
    joins = (
        sql.text(
            "left join {table} as {alias} on {theirs} = {its}",
            table=database.tables[key.references].relation,
            alias=sql.name(f"parent_{number}"),
            theirs=parent_value(database.tables, key, f"parent_{number}"),
            its=child_value(database.tables, key, "asked"),
        )
        for number, key in enumerate(parents)
    )
    return sql.joined("\n", [sql.aliased(database.tables[asked].relation, "asked"), *joins])
