"""What `relpipe.reproduce` returns."""

from dataclasses import dataclass
from typing import Any

from relpipe._core.results import Shown, as_dict


@dataclass(frozen=True, kw_only=True)
class ResultRow:
    """One cell of a paper's table. What does not apply is None."""

    setting: str
    method: str | None = None
    known: float | None = None
    split: str | None = None
    features: str | None = None
    measure: str
    published: float | None = None
    measured: float
    standard_error: float | None = None
    p_value: float | None = None  # of the paper's paired t-test against ic
    learner: str | None = None
    variant: str | None = None  # how the data was changed


@dataclass(frozen=True)
class MapPoint:
    """A setting on the map of Figure 7 of Dhurandhar and Dobra."""

    setting: str
    direct: float  # AD and AID, corrected for the number of classes
    indirect: float
    cell: str
    expectation: str
    gain: float  # the error of ic less the mean of those of mln and rdn, with 30% and 90% known
    significant: bool  # whether all four of those errors are below ic's, with p < 0.05


@dataclass(frozen=True)
class Weights:
    """One class's panel in Figures 1 and 2 of Senliol, Aral and Cataltepe."""

    setting: str
    label: str
    words: dict[str, float]
    neighbors: dict[str, float]  # of the count of neighbors in each class


@dataclass(frozen=True)
class Reproduction(Shown):
    name: str
    rows: tuple[ResultRow, ...]
    notes: tuple[str, ...]  # how the run differs from the paper's
    map: tuple[MapPoint, ...] = ()
    weights: tuple[Weights, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The content of `relpipe reproduce --format json`."""
        return as_dict(self)
