"""What `relpipe.diagnose` returns."""

from dataclasses import dataclass
from typing import Any

from relpipe._core.results import Shown, as_dict


@dataclass(frozen=True)
class Level:
    """Autocorrelation through the direct features (AD) or the indirect ones (AID)."""

    coefficient: float  # Pearson's, without what chance alone would give
    corrected: float  # divided by its largest possible value
    level: str
    basis: str  # what the class was set against


@dataclass(frozen=True)
class PathStatistics:
    """The labels of the linked pairs of known rows, each pair in both directions."""

    name: str
    kind: str
    pairs: int
    chi_square: float | None
    coefficient: float | None
    corrected: float | None
    homophily: float | None  # adjusted: 1 if links stay within classes, 0 by chance, negative if they join opposites
    reached: float | None  # the share of the rows without a label that have a known neighbor
    table: dict[str, dict[str, int]]  # by the neighbor's class and the row's


@dataclass(frozen=True)
class AttributeStatistics:
    name: str
    chi_square: float
    degrees_of_freedom: int
    coefficient: float
    table: dict[str, dict[str, int]]  # by value and class


@dataclass(frozen=True)
class Gain:
    """The accuracy of `ica` less that of `ic` on held-out known rows, with its 95% interval; None without enough."""

    estimate: float | None
    low: float | None
    high: float | None
    known: float  # the percentage of all rows whose label they saw
    independent: float | None  # the two accuracies
    collective: float | None
    method: str = "ica"  # or "stacked", where only that gains; the other is then the best model of content


@dataclass(frozen=True)
class RankingGain:
    """The ROC AUC of `ic` and of `ica` on the same rows, for the commonest class against the rest."""

    independent: float
    collective: float
    low: float  # the 95% interval of the difference
    high: float


@dataclass(frozen=True)
class Diagnosis(Shown):
    target: str
    missing: int  # rows without a label
    null: str
    direct: Level
    indirect: Level
    cell: str  # the first letters of the two levels
    expectation: str  # Table I's, of collective against independent classification
    baseline: str  # Table II's
    linkage: float | None  # None where the links stay in the engine
    paths: tuple[PathStatistics, ...]
    attributes: tuple[AttributeStatistics, ...]
    gain: Gain
    ranking: RankingGain | None  # only where one class has nine tenths of the rows
    verdict: str
    summary: str  # the verdict as a sentence
    method: str  # the one to classify with
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The content of `relpipe diagnose --format json`."""
        return as_dict(self)
