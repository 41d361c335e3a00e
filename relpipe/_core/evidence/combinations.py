"""Numbers that are made from other features: differences of dates, distances, products and ratios."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from relpipe._core.evidence.arrays import Floats

EARTH_RADIUS = 6371.0  # in kilometers
MOST_AMOUNTS = 8  # that are multiplied and divided, each by every other

_FORMULAS = {
    "difference": "{} - {}",
    "product": "{} * {}",
    "ratio": "{} / {}",
    "distance": "distance({}, {}, {}, {})",
    "plane distance": "distance({}, {}, {}, {})",
}


@dataclass(frozen=True)
class Combination:
    """One such number. Its operands are the names of features. Those of a distance are two places, latitude first."""

    kind: Literal["difference", "product", "ratio", "distance", "plane distance"]
    operands: tuple[str, ...]

    @property
    def name(self) -> str:
        return _FORMULAS[self.kind].format(*self.operands)

    def values(self, columns: Mapping[str, Floats]) -> Floats:
        """Compute it, as the view `features` does. It is NaN where it is not finite."""
        with np.errstate(all="ignore"):
            found = _FUNCTIONS[self.kind](*(columns[name] for name in self.operands))
        return np.where(np.isfinite(found), found, np.nan)


@dataclass(frozen=True)
class Operands:
    """The names of the features that can be combined."""

    dates: tuple[str, ...] = ()
    places: tuple[tuple[str, str, bool], ...] = ()  # a latitude, a longitude, and whether they lie in a plane
    amounts: tuple[str, ...] = ()  # the largest first, so that it is the one that is divided

    def candidates(self, amounts: Sequence[str] | None = None) -> list[Combination]:
        """Return every combination, of these `amounts` or else of all. Too many amounts give none."""
        amounts = [name for name in self.amounts if amounts is None or name in amounts]
        pairs = list(itertools.combinations(amounts, 2)) if len(amounts) <= MOST_AMOUNTS else []
        return [
            *(Combination("difference", (later, first)) for first, later in itertools.combinations(self.dates, 2)),
            *(
                Combination("plane distance" if first[2] else "distance", (*first[:2], *second[:2]))
                for first, second in itertools.combinations(self.places, 2)
                if first[2] == second[2]
            ),
            *(Combination("product", pair) for pair in pairs),
            *(Combination("ratio", pair) for pair in pairs),
        ]


def _kilometers(latitude: Floats, longitude: Floats, to_latitude: Floats, to_longitude: Floats) -> Floats:
    """Return the great-circle distance by the haversine formula. A device without a fix gives 0, 0, which has none."""
    starts_at_a_place = (latitude != 0) | (longitude != 0)
    ends_at_a_place = (to_latitude != 0) | (to_longitude != 0)
    latitude, longitude, to_latitude, to_longitude = np.radians([latitude, longitude, to_latitude, to_longitude])
    across = np.cos(latitude) * np.cos(to_latitude) * np.sin((to_longitude - longitude) / 2) ** 2
    haversine = np.sin((to_latitude - latitude) / 2) ** 2 + across
    kilometers = 2 * EARTH_RADIUS * np.arcsin(np.sqrt(haversine.clip(0, 1)))
    return np.where(starts_at_a_place & ends_at_a_place, kilometers, np.nan)


def _plane_distance(north: Floats, east: Floats, to_north: Floats, to_east: Floats) -> Floats:
    return np.asarray(np.hypot(north - to_north, east - to_east))


_FUNCTIONS: dict[str, Callable[..., Floats]] = {
    "difference": np.subtract,
    "product": np.multiply,
    "ratio": np.divide,
    "distance": _kilometers,
    "plane distance": _plane_distance,
}
