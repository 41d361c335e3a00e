"""The coordinates of a row or of its parent."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import Floats
from relpipe._core.names import listed, quoted, words
from relpipe._engines import sql
from relpipe._features.attributes import Attribute, steady_columns
from relpipe._paths.paths import JoinPath
from relpipe._questions.task import Task
from relpipe._schema import schema_file
from relpipe._schema.profiles import Profile
from relpipe._schema.staging import StagedTable

_LATITUDES = frozenset({"lat", "latitude", "lattitude", "latitud", "latitudine", "breitengrad", "northing"})
_LONGITUDES = frozenset(
    {"lon", "long", "lng", "longitude", "longtitude", "longitud", "longitudine", "längengrad", "easting"}
)
_MOST_LINKED = 2  # places of a row
_NEIGHBORS = 10
_FEWEST_NEIGHBORS = 3
_MOST_LINKS = 3_000_000  # past which rows get fewer neighbors

_MOST_TESTED = 6  # pairs of columns in a table that are tested by their values alone
_SAMPLED_PLACES = 2000
_FEWEST_PLACES = 100  # to be told by their values
_FINER = 0.25  # of the places, that must have more than one decimal in each column
_OFF_CENTER = 3  # standard deviations from zero, at which one of the two lies at least
_FOLLOWS = 0.97  # the rank correlation from which one column only follows the other
_COMPARED_NEIGHBOR = 4  # the third after a place itself
_CLUMPED = 0.6  # the distance to the nearest place, as a share of that with the two columns shuffled apart


@dataclass(frozen=True)
class Coordinates:
    """Its `columns` are the latitude and the longitude, or else two axes of a plane."""

    path: str
    columns: tuple[str, ...]
    is_planar: bool = False
    neighbors: int = 0  # to which each row is linked
    is_amount = False

    def attributes(self, task: Task, path: JoinPath) -> Iterator[Attribute]:
        """Its columns are numbers already."""
        yield from ()

    def attribute_names(self, task: Task) -> tuple[str, str]:
        prefix = next(path.prefix for path in task.paths.indirect if path.name == self.path)
        return prefix + self.columns[0], prefix + self.columns[1]


def find_places(task: Task, *, links: bool) -> list[Coordinates]:
    """Return the places of the row and of its parents, the nearest first, and say which of them link the rows."""
    found = [place for path in task.paths.indirect if not path.many for place in _places_along(task, path)]
    if not links or not task.question.links_examples:
        return found
    neighbors = int(np.clip(_MOST_LINKS // max(task.rows.count, 1), _FEWEST_NEIGHBORS, _NEIGHBORS))
    for place in found[:_MOST_LINKED]:
        table = next(task.database.tables[it.table] for it in task.paths.indirect if it.name == place.path)
        if table.rules.location is None:
            log.note(
                f"Rows near each other by {listed(place.attribute_names(task))} are linked. If these are no place, "
                f"write `location = []` under [tables.{schema_file.key(table.name)}] in {schema_file.FILE_NAME}."
            )
    return [replace(place, neighbors=neighbors) for place in found[:_MOST_LINKED]] + found[_MOST_LINKED:]


def _places_along(task: Task, path: JoinPath) -> Iterator[Coordinates]:
    table, columns = task.database.tables[path.table], task.database.columns[path.table]
    numbers = [name for name in steady_columns(task, path) if columns[name].kind == "number"]
    for pair in _pairs(task, table, numbers):
        yield Coordinates(path.name, pair, is_planar=not _are_degrees(*table.profiles_of(pair)))


def _pairs(task: Task, table: StagedTable, numbers: list[str]) -> list[tuple[str, str]]:
    """Return the declared coordinates, or those that are named so, or else those that look it."""
    if table.rules.location is not None:
        return [pair for pair in _declared(task, table) if set(pair) <= set(numbers)]
    latitudes = {rest: name for name in numbers if (rest := _rest_of(name, _LATITUDES)) is not None}
    longitudes = {rest: name for name in numbers if (rest := _rest_of(name, _LONGITUDES)) is not None}
    if named := [(latitudes[rest], longitudes[rest]) for rest in latitudes if rest in longitudes]:
        return named
    adjacent = [pair for pair in itertools.pairwise(table.profiles) if set(pair) <= set(numbers)]
    either_way = (next((it for it in (pair, pair[::-1]) if _may_be_a_place(table, it)), None) for pair in adjacent)
    found: list[tuple[str, str]] = []
    for pair in itertools.islice(filter(None, either_way), _MOST_TESTED):
        if not any(set(pair) & set(other) for other in found) and _look_like_places(_sample(task, table, pair)):
            found.append(pair)
    return found


def _declared(task: Task, table: StagedTable) -> Iterator[tuple[str, str]]:
    entry = f"{table.rules.entry}.location"
    names = [table.find(name, entry) for name in table.rules.location or ()]
    for name in names:
        if (kind := task.database.columns[table.name][name].kind) != "number" and name not in table.ignored:
            line = schema_file.column_line(table.name, name, '"number"')
            raise DataError(f"{entry}: {quoted(name)} is of the kind {kind}. If it holds numbers, write {line}.")
    if names:
        yield names[0], names[1]


def _rest_of(column: str, vocabulary: frozenset[str]) -> tuple[str, ...] | None:
    """Return the other words of a name that has one of some words, as `pickup` is of `pickup_lat`."""
    rest = tuple(word for word in words(column) if word not in vocabulary)
    return rest if len(rest) < len(words(column)) else None


def _are_degrees(latitude: Profile, longitude: Profile) -> bool:
    return -90 <= latitude.low <= latitude.high <= 90 and -180 <= longitude.low <= longitude.high <= 360


def _may_be_a_place(table: StagedTable, pair: tuple[str, str]) -> bool:
    latitude, longitude = table.profiles_of(pair)
    is_real = latitude.family == longitude.family == "real"
    is_share = any(it.low >= -1 and it.high <= 1 for it in (latitude, longitude))
    return (
        is_real
        and not is_share
        and table.rows >= _FEWEST_PLACES
        and _are_degrees(latitude, longitude)
        and longitude.high <= 180
    )


def _sample(task: Task, table: StagedTable, pair: tuple[str, str]) -> Floats:
    first, second = (table.profiles[name].as_number(sql.name(name)) for name in pair)
    select = sql.step("columns/some_places", first=first, second=second, table=table.relation, most=_SAMPLED_PLACES)
    return task.database.engine.frame(select).to_numpy(float)


def _look_like_places(points: Floats) -> bool:
    """Return whether two columns are finely measured, far from zero, and clumped together as towns and coasts are."""
    from scipy.spatial import KDTree

    if len(points) < _FEWEST_PLACES or (np.abs(points - points.round(1)) > 1e-6).mean(axis=0).min() < _FINER:
        return False
    if not (np.abs(points.mean(axis=0)) > _OFF_CENTER * points.std(axis=0)).any() or not points.std(axis=0).all():
        return False
    ranks = points.argsort(axis=0).argsort(axis=0)
    if abs(np.corrcoef(ranks[:, 0], ranks[:, 1])[0, 1]) > _FOLLOWS:
        return False
    whitened = np.linalg.svd(points - points.mean(axis=0), full_matrices=False).U
    shuffled = np.random.default_rng(0).permuted(whitened, axis=0)
    real, by_chance = (np.median(KDTree(it).query(it, [_COMPARED_NEIGHBOR])[0]) for it in (whitened, shuffled))
    return bool(real < _CLUMPED * by_chance)
