"""The scale and the two tables of Dhurandhar and Dobra."""

import math
from collections.abc import Mapping

from scipy import special

from relpipe._analysis.diagnosis.results import Level
from relpipe._analysis.statistics import ChiSquare

# On two classes, the paper's low settings end at .16 and its medium ones run from .30 to .51; high starts at .64.
MEDIUM, HIGH = 0.33, 0.82
_SIGNIFICANCE = 0.01

EXPECTATIONS = {
    "HH": "same",
    "HM": "better",
    "HL": "better",
    "MH": "same or slightly worse",
    "MM": "same",
    "ML": "slightly better or same",
    "LH": "same or slightly worse",
    "LM": "same",
    "LL": "same",
}


def cell(direct: Level, indirect: Level) -> str:
    """Return the cell of the paper's tables, such as "HM" for high AD and medium AID."""
    return (direct.level[0] + indirect.level[0]).upper()


def baseline(cell: str) -> str:
    """Return the method that Table II recommends as the baseline."""
    return "drn" if EXPECTATIONS[cell] == "better" else "ic"


def corrected(coefficient: float, classes: int) -> float:
    """Divide a contingency coefficient by its largest possible value."""
    return coefficient / math.sqrt((classes - 1) / classes)


def strongest(tests: Mapping[str, tuple[ChiSquare, float]], classes: int, null: str) -> Level:
    """Return the level of the strongest of some tables, each given with the share of the rows that it covers.

    Chance alone gives a chi-square of about its degrees of freedom, which are taken off (Bergsma's correction). Against
    independence, a table that may be all chance counts as none.
    """

    def coefficient(test: ChiSquare, share: float) -> float:
        freedom = test.degrees_of_freedom
        if not freedom or (null != "uniform" and special.chdtrc(freedom, test.chi_square) * len(tests) > _SIGNIFICANCE):
            return 0.0
        phi_square = share * max(test.chi_square / test.n - freedom / max(test.n - 1, 1), 0)
        return math.sqrt(phi_square / (1 + phi_square))

    found = {basis: coefficient(*each) for basis, each in tests.items()} or {"nothing": 0.0}
    basis = max(found, key=lambda each: round(found[each], 9))
    scaled = corrected(found[basis], classes)
    return Level(found[basis], scaled, "low" if scaled < MEDIUM else "medium" if scaled < HIGH else "high", basis)
