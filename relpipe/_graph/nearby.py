"""Links from places: each row is linked to its nearest rows. A tree finds them, and lists no other pair."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from relpipe._core import parallel
from relpipe._core.evidence import Floats, Ints
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.column_sets.places import Coordinates
from relpipe._features.plan import Plan

_BLOCK_PLACES = 100_000  # that one thread looks up at once
_SHARE_OF_A_PLACE = 3  # one place gives at most one in so many of a row's neighbors, so that others are reached too


@dataclass(frozen=True)
class NearbyPath:
    """The direct path of a place. Forward, it leads from a row to its nearest."""

    place: Coordinates
    coordinates: tuple[str, str]  # the names of their attributes

    @property
    def name(self) -> str:
        return f"near({', '.join(self.coordinates)})"

    @property
    def forward(self) -> str:
        return f"{self.name}.nearest"

    @property
    def backward(self) -> str:
        return f"{self.name}.nearest_to"


def nearby_paths(plan: Plan) -> list[NearbyPath]:
    """Return the path of each place that links rows."""
    attributes = {attribute.name for attribute in plan.attributes}
    paths = (NearbyPath(it, it.attribute_names(plan)) for it in plan.column_sets if isinstance(it, Coordinates))
    return [path for path in paths if path.place.neighbors and attributes >= set(path.coordinates)]


def store_pairs(views: Namespace, plan: Plan, path: NearbyPath, name: str) -> Sql:
    """Create the table of a path's links, with the columns of graph/pairs.sql."""
    positions, points = _points(views, plan, path)
    sources, targets = nearest(points, path.place.neighbors)
    frame = pd.DataFrame({"source": positions[sources], "target": positions[targets]}, copy=False)
    with views.engine.registered(frame) as links:
        step = "graph/nearby_in_time" if plan.timing.columns else "graph/nearby"
        return views.table(name, views.step(step, nearest=links))


def _points(views: Namespace, plan: Plan, path: NearbyPath) -> tuple[Ints, Floats]:
    """Return the positions of the rows that have a place, and points between which straight distances rank alike."""
    numbers = {it.name: (number, it) for number, it in enumerate(plan.attributes)}
    (first, latitude), (second, longitude) = (numbers[name] for name in path.coordinates)
    if latitude.path.hops:
        select = views.step("graph/places_of_parents", first=first, second=second)
    else:
        columns = sql.commas([sql.aliased(latitude.number, "a"), sql.aliased(longitude.number, "b")])
        names = sql.text("cast(a as double) as a, cast(b as double) as b")
        row, index = sql.name(plan.rows.id_column), views["_index"]
        select = views.step("aggregates/placed_numbers", columns=columns, names=names, id=row, index=index)
    # A device without a fix gives 0, 0.
    filled = "select * from ({it}) as places where a is not null and b is not null and (a <> 0 or b <> 0 or {planar})"
    found = views.engine.arrays(sql.text(filled, it=select, planar=path.place.is_planar))
    order = np.argsort(found["position"])
    positions, a, b = found["position"][order].astype(np.int32), found["a"][order], found["b"][order]
    if path.place.is_planar:
        return positions, np.column_stack([a, b])
    a, b = np.radians(a), np.radians(b)
    return positions, np.column_stack([np.cos(a) * np.cos(b), np.cos(a) * np.sin(b), np.sin(a)])


def nearest(points: Floats, count: int) -> tuple[Ints, Ints]:
    """Return the links from each point to so many of the nearest others.

    Where many share a place, they take turns at being its neighbors, so that none is linked from all.
    """
    from scipy.spatial import KDTree

    if len(points) < 2:
        return np.zeros(0, np.int32), np.zeros(0, np.int32)
    members = np.lexsort(points.T).astype(np.int32)
    ordered = points[members]
    starts = np.flatnonzero(np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)])
    sizes = np.diff(np.r_[starts, len(points)])
    tree = KDTree(ordered[starts], balanced_tree=False, compact_nodes=False)
    looked_at = list(range(1, min(count + 1, len(starts)) + 1))

    def of_block(block: slice) -> tuple[Ints, Ints]:
        near = tree.query(tree.data[block], looked_at)[1]
        sources, targets = zip(*_links(near, np.arange(len(starts))[block], starts, sizes, count), strict=True)
        return members[np.concatenate(sources)], members[np.concatenate(targets)]

    sources, targets = zip(*parallel.each(of_block, parallel.blocks(len(starts), _BLOCK_PLACES)), strict=True)
    return np.concatenate(sources), np.concatenate(targets)


def _links(near: Ints, places: Ints, starts: Ints, sizes: Ints, count: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield the links from the members of some places, given the places that are `near` each, the nearest first."""
    is_own = near == places[:, None]
    offered = np.minimum(sizes[near] - is_own, max(count // _SHARE_OF_A_PLACE, 1))
    taken = np.clip(count - (np.cumsum(offered, axis=1) - offered), 0, offered)
    of_member = np.repeat(np.arange(len(places)), sizes[places])
    sources = starts[places[0]] + np.arange(len(of_member))
    turns = sources - starts[places][of_member]
    for rank in range(near.shape[1]):
        for extra in range(max(taken[:, rank].max(), 1)):
            has = taken[of_member, rank] > extra
            other = near[of_member[has], rank]
            yield sources[has], starts[other] + (turns[has] + extra + is_own[of_member[has], rank]) % sizes[other]
