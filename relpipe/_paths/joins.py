"""The literal join along some hops, reduced to a key, a time and a few values of its last table."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.paths import Hop
from relpipe._paths.timing import Timing, item_column
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.joining import child_value, parent_value


def joined_on(
    database: StagedDatabase, hop: Hop, near_alias: str | None = None, far_alias: str | None = None
) -> tuple[Sql, Sql]:
    """Return the two values that are equal across a hop. From a list of ids, the near one is a row for each item."""
    key, tables = hop.key, database.tables
    if hop.forward:
        return child_value(tables, key, near_alias), parent_value(tables, key, far_alias)
    if hop.start:
        key = replace(key, references=hop.start[0], referenced_columns=hop.start[1])
    far = sql.name(*filter(None, [far_alias, item_column(tables[key.table])])) if key.list else None
    return parent_value(tables, key, near_alias), far or child_value(tables, key, far_alias)


def value_names(count: int) -> list[Sql]:
    """Return the names of the values of `reached`."""
    return [sql.name(f"v{at}") for at in range(count)]


def reached(timing: Timing, hops: Sequence[Hop], values: Sequence[Sql], known_from: str | None = None) -> Sql:
    """Return a SELECT of all that some hops reach, with the columns id, moment, v0, v1, ...

    `id` is the key across the first hop, `moment` the latest time on the way, and `values` are SQL over the last
    table. With `known_from`, a row counts from that date of the last table at the earliest.
    """
    database, names = timing.database, value_names(len(values))
    named = [sql.text("{value} as {name}", value=value, name=name) for value, name in zip(values, names, strict=True)]
    key, time = joined_on(database, hops[-1])[1], timing.moment(hops[-1], known_from=known_from)
    columns = sql.commas([sql.aliased(key, "id"), sql.aliased(time, "moment"), *named])
    far = sql.text("select {columns} from {table} as reached", columns=columns, table=timing.relation(hops[-1]))
    for hop, onward in reversed(list(itertools.pairwise(hops))):
        far = sql.step(
            "task/reached",
            far=far,
            table=timing.relation(hop),
            id=joined_on(database, hop)[1],
            onward=joined_on(database, onward)[0],
            time=timing.moment_of_step(hop, onward),
            values=sql.joined("", (sql.text(", far.{it}", it=it) for it in names)),
        )
    return far
