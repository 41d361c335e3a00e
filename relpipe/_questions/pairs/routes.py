"""The paths of a question of pairs: the one that holds its pairs, and those to links and to content."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from relpipe._core.errors import DataError
from relpipe._core.names import listed, match_name, option, quoted
from relpipe._core.schema import ForeignKey
from relpipe._paths.paths import Hop, JoinPath, hop_name, hops_from
from relpipe._questions.pairs.sides import NamedSide
from relpipe._schema import schema_file
from relpipe._schema.database import StagedDatabase

_MOST_PATHS = 200
_MOST_OF_A_KIND = 4  # further paths to the items, and paths of links, of each side
_MOST_CONTENT = 20  # paths of each side
_MOST_REACHED = 30_000_000  # rows of one path to content


class Route(NamedTuple):
    """A path that pairs its first table with its last."""

    path: JoinPath
    is_mutual: bool = False  # whether it joins a table to itself, and counts in both directions

    @property
    def table(self) -> str:
        """The table that has a row, or a list, for each pair."""
        return self.path.hops[-1].key.table

    @property
    def name(self) -> str:
        """What a sentence or a feature calls it."""
        return self.table if self.is_mutual and self.path.hops[1:] else self.path.name


@dataclass(frozen=True)
class Routes:
    """All that a question of pairs follows."""

    pairs: Route
    others: Sequence[Route]  # from the rows to the items
    links: tuple[Sequence[Route], Sequence[Route]]  # among the rows, and among the items
    content: tuple[Sequence[JoinPath], Sequence[JoinPath]]  # likewise, each beginning with the table's own columns

    @property
    def paths(self) -> list[JoinPath]:
        routes = [self.pairs, *self.others, *self.links[0], *self.links[1]]
        return [*self.content[0], *self.content[1], *(route.path for route in routes)]

    @property
    def tables(self) -> list[str]:
        return list(
            dict.fromkeys(name for path in self.paths for name in (path.table, *(hop.far[0] for hop in path.hops)))
        )


def find_routes(database: StagedDatabase, rows: str, items: str, pairs: Route, depth: int) -> Routes:
    """Find what lies around the path of the pairs. No other path passes through their table."""
    passed = {hop.far[0] for hop in pairs.path.hops[:-1]}
    own_keys = {hop.key for hop in pairs.path.hops}

    def is_apart(route: Route) -> bool:
        return route.path.hops[-1].key not in own_keys and (route.table != pairs.table or not passed)

    def links_of(table: str) -> list[Route]:
        return [it for it in routes_between(database, table, table, depth) if is_apart(it) and not it.path.hops[2:]]

    def content_of(table: str, links: Sequence[Route]) -> list[JoinPath]:
        closed = {rows, items, *passed, *(it.table for it in (*links, *others) if it.path.hops[1:])}
        paths = [it for it in _walk(database, table, min(depth, 2), closed) if _reach(database, it) <= _MOST_REACHED]
        return [JoinPath(table, table), *paths[:_MOST_CONTENT]]

    others = [it for it in routes_between(database, rows, items, depth) if is_apart(it) and it.path.many]
    row_links, item_links = ([], []) if rows == items else (links_of(rows), links_of(items))
    return Routes(
        pairs,
        others[:_MOST_OF_A_KIND],
        (row_links[:_MOST_OF_A_KIND], item_links[:_MOST_OF_A_KIND]),
        (content_of(rows, row_links), content_of(items, item_links)),
    )


def routes_between(database: StagedDatabase, first: str, last: str, depth: int) -> list[Route]:
    """Return the paths that go down to a table's children and then up to another. Two directions of a link are one."""
    paths = [
        path
        for path in _walk(database, first, depth + 1, {first}, last)
        if path.table == last and path.hops[-1].forward
    ]
    if first != last:
        return [Route(path) for path in paths]
    by_keys = {frozenset(hop.key for hop in path.hops): path for path in reversed(paths)}
    return [Route(path, is_mutual=True) for path in paths if path in by_keys.values()]


def choose_route(database: StagedDatabase, rows: NamedSide, items: NamedSide, events: str | None, depth: int) -> Route:
    """Return the path of the pairs, or raise if there is none or if the user must choose."""
    routes = routes_between(database, rows.table, items.table, depth)
    if not routes:
        raise DataError(
            f"no table pairs {quoted(rows.name)} with {quoted(items.name)}: none has keys that lead to both, within "
            f"{option('depth', depth)}. `relpipe schema` shows the keys. Add the missing one to "
            f"{schema_file.FILE_NAME}, or name the column that holds the items: {option('items', 'TABLE.COLUMN')}."
        )
    if events:
        routes = _named(database, rows.table, routes, events, depth)
    if items.origin and (
        through := [it for it in _directed(database, rows.table, routes, depth) if _ends_by(it, items.origin)]
    ):
        routes = through
    if rows.distinct and not events:
        routes = [it for it in routes if it.path.hops[0].far[0] == rows.distinct.table] or routes
    routes = [route for route in routes if route.path.many] or routes
    if len(routes) > 1:
        tables = [route.table for route in routes]
        names = tables if len(set(tables)) == len(tables) else [route.path.name for route in routes]
        raise DataError(
            f"several paths lead from {quoted(rows.name)} to {quoted(items.name)}. Pass the one whose pairs are to be "
            f"predicted to {option('events')}: {listed(names)}."
        )
    return routes[0]


def route_named(database: StagedDatabase, rows: str, items: str, name: str, depth: int) -> JoinPath | None:
    """Return the path of this exact name, as a model has it."""
    return next((path for path in _walk(database, rows, depth + 1, {rows}, items) if path.name == name), None)


def from_examples(table: str, hops: Sequence[Hop]) -> JoinPath:
    """Return some hops from a table as a forecast has the path to its events, which begins at its examples."""
    first = Hop(ForeignKey("", (), table, ()), forward=True, many=False, fan_out=1)
    return JoinPath(hops[-1].far[0], hops[-1].far[0], (first, *hops))


def backwards(hops: Sequence[Hop]) -> list[Hop]:
    return [replace(hop, forward=not hop.forward, many=hop.forward) for hop in reversed(hops)]


def _named(database: StagedDatabase, rows: str, routes: Sequence[Route], events: str, depth: int) -> list[Route]:
    """Return the routes that `events` names: by a table on the way, by their path, or by their last column."""
    by_table = [it for it in routes if match_name(events, [it.table, *(hop.far[0] for hop in it.path.hops[:-1])])]
    by_name = [
        route
        for route in _directed(database, rows, routes, depth)
        if match_name(events, [route.path.name, f"{route.table}.{route.path.hops[-1].key.columns[0]}"])
    ]
    if not (found := [it for it in by_table if match_name(events, [it.table])] or by_table or by_name):
        raise DataError(
            f"{option('events')}: {quoted(events)} is no table of these pairs. Name one of "
            f"{listed(dict.fromkeys(route.table for route in routes))}."
        )
    return found


def _directed(database: StagedDatabase, rows: str, routes: Sequence[Route], depth: int) -> list[Route]:
    """Return the same routes, with each direction of a link by itself."""
    if not routes[0].is_mutual:
        return list(routes)
    tables = {route.table for route in routes}
    paths = (it for it in _walk(database, rows, depth + 1, {rows}, rows) if it.table == rows and it.hops[-1].forward)
    return [Route(path) for path in paths if Route(path).table in tables]


def _ends_by(route: Route, column: tuple[str, str]) -> bool:
    key = route.path.hops[-1].key
    return (key.table, key.columns[0]) == column


def _walk(
    database: StagedDatabase, start: str, most_hops: int, closed: Collection[str], end: str | None = None
) -> list[JoinPath]:
    """Return the paths that never go down after going up, the shortest first. Only the `end` may be closed."""
    keys = [key for key in database.keys if database.tables[key.table].rows]
    found = [JoinPath(start, start)]
    for path in found:  # it grows
        if len(path.hops) == most_hops or (path.hops and path.table == end) or len(found) > _MOST_PATHS:
            continue
        for hop in hops_from(database, path.table, keys):
            goes_down_again = not hop.forward and any(earlier.forward for earlier in path.hops)
            is_open = hop.far[0] not in closed or hop.far[0] == end
            if is_open and not goes_down_again and all(hop.key != earlier.key for earlier in path.hops):
                found.append(JoinPath(path.prefix + hop_name(hop, keys), hop.far[0], (*path.hops, hop)))
    return found[1:]


def _reach(database: StagedDatabase, path: JoinPath) -> float:
    rows = float(database.tables[path.hops[0].near[0]].rows)
    for hop in path.hops:
        rows = rows * hop.fan_out if hop.forward else database.tables[hop.far[0]].rows
    return rows
