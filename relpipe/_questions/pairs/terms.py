"""What a question of pairs asks. A model keeps this."""

from dataclasses import dataclass

from relpipe._core.durations import Duration
from relpipe._questions.forecast.row_filter import RowFilter
from relpipe._questions.outcomes import fingerprint_of
from relpipe._questions.pairs.sides import NamedSide


@dataclass(frozen=True)
class PairTerms:
    """Which items each row gets within a length of time or, without one, lacks."""

    rows: NamedSide
    items: NamedSide
    path: str  # the name of that of the pairs
    is_mutual: bool
    depth: int
    within: Duration | None
    active: Duration | None
    at: float | None  # of the fit, in days since 1970
    only_new: bool
    top: int
    where: RowFilter | None
    items_where: str | None

    @property
    def name(self) -> str:
        return self.rows.name

    @property
    def fingerprint(self) -> str:
        within = self.within and (f"{self.within.months}mo" if self.within.months else f"{self.within.days:g}")
        return fingerprint_of(self.items.table, self.path, str(within), str(self.only_new))
