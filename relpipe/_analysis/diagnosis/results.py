"""What `relpipe.diagnose` returns."""

from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from relpipe._core.results import Result, Section, as_dict

# How many of each a terminal shows.
_MOST_ATTRIBUTES = 5
_MOST_PATHS = 12
_MOST_CLASSES = 10


@dataclass(frozen=True)
class Level:
    """Autocorrelation through the direct features (AD) or the indirect ones (AID)."""

    coefficient: float  # Pearson's, without what chance alone would give
    corrected: float  # divided by its largest possible value
    level: str
    basis: str  # what the class was set against


@dataclass(frozen=True)
class PathStatistics:
    """How the classes of linked known rows go together along one path. Each pair counts in both directions."""

    name: str
    kind: str
    pairs: int
    chi_square: float | None
    coefficient: float | None
    corrected: float | None
    homophily: float | None  # adjusted: 1 if links stay within classes, 0 by chance, negative if they join opposites
    reached: float | None  # the share of the rows without a label that have a known neighbor
    table: dict[str, dict[str, int]]  # by the neighbor's class and the row's
    morans_i: float | None = None  # of a number, whose classes in the other figures are its quintiles


@dataclass(frozen=True)
class AttributeStatistics:
    """The contingency table of one attribute against the class, and its chi-square test."""

    name: str
    chi_square: float
    degrees_of_freedom: int
    coefficient: float
    table: dict[str, dict[str, int]]  # by value and class


@dataclass(frozen=True)
class Gain:
    """How much better `ica` scores than `ic` on held-out known rows, with its 95% interval; None without enough."""

    estimate: float | None
    low: float | None
    high: float | None
    known: float  # the percentage of all rows whose label they saw
    independent: float | None  # the two scores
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
class Diagnosis(Result):
    """Whether links help with a target. `relpipe.diagnose` returns one, and docs/reference.md lists its fields."""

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
    method: str  # the one to classify with, which predicts just what `classify` does by default
    warnings: tuple[str, ...]
    _command: str = field(default="classify", repr=False)  # that predicts the target
    _names: dict[str, str] = field(default_factory=dict, repr=False)  # of classes that are keys

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `relpipe diagnose --format json`."""
        return as_dict(self)

    def _main_table(self) -> pd.DataFrame:
        return pd.DataFrame(self.paths, columns=[each.name for each in fields(PathStatistics)]).drop(columns="table")

    def _sections(self) -> list[Section]:
        sections = [Section(pd.DataFrame(), f"Verdict: {self.verdict}", self.summary.replace("\n", " "))]
        if self.paths:
            sections.append(self._paths())
            strongest = max(self.paths, key=lambda path: (path.kind == "direct", path.coefficient or 0))
            if 0 < len(strongest.table) <= _MOST_CLASSES:
                sections.append(self._pairs_along(strongest))
        if self.attributes:
            attributes = pd.DataFrame(self.attributes[:_MOST_ATTRIBUTES]).drop(columns="table")
            attributes.columns = pd.Index(["attribute", "chi-square", "degrees of freedom", "coefficient"])
            sections.append(Section(attributes, "The most significant attributes"))
        if self.paths:  # without any, the paper's rule has nothing to weigh
            sections.append(self._levels())
        return sections

    def _paths(self) -> Section:
        table = self._main_table().head(_MOST_PATHS).dropna(axis="columns", how="all")
        table = table.rename(columns={"name": "path", "chi_square": "chi-square", "morans_i": "Moran's I"})
        if "Moran's I" in table:
            table = table.filter(["path", "kind", "pairs", "Moran's I", "reached"])
            remark = "Moran's I is near 1 if linked rows have like values, 0 by chance, and negative for opposite ones."
        else:
            remark = (
                "Homophily is 1 if links stay within a class, 0 by chance, and negative if they join opposite classes."
            )
        if "reached" in table:
            remark += "\nReached is the share of the rows to predict that have a known neighbor."
        title = "Linked pairs of known rows"
        if len(self.paths) > _MOST_PATHS:
            title += f" ({_MOST_PATHS} of {len(self.paths)} paths; --format json gives all)"
        return Section(table, title, remark)

    def _pairs_along(self, path: PathStatistics) -> Section:
        counts = pd.DataFrame(path.table).reindex(list(path.table)).fillna(0).astype(int)
        counts = counts.rename(index=self._names, columns=self._names).reset_index(names="", allow_duplicates=True)
        return Section(counts, f"Their {'classes' if path.morans_i is None else 'ranges'} along {path.name}")

    def _levels(self) -> Section:
        levels = pd.DataFrame([self.direct, self.indirect]).rename(columns={"basis": "class against"})
        levels.insert(0, "", ["direct (AD)", "indirect (AID)"])
        remark = (
            f"Cell {self.cell}: Dhurandhar and Dobra expect collective against independent classification to be "
            f"{self.expectation.replace('same', 'the same')}, with {self.baseline} as the baseline."
        )
        if self.linkage is not None:
            remark += f" Linkage {self.linkage:.3f}."
        return Section(levels, "Autocorrelation", remark)
