"""What `relpipe.reproduce` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relpipe._core.results import Result, Section, as_dict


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
class Reproduction(Result):
    """An experiment's figures beside the paper's. `relpipe.reproduce` returns one."""

    name: str
    rows: tuple[ResultRow, ...]
    notes: tuple[str, ...]  # how the run differs from the paper's
    map: tuple[MapPoint, ...] = ()
    weights: tuple[Weights, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `relpipe reproduce --format json`."""
        return as_dict(self)

    def _main_table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)

    def _sections(self) -> list[Section]:
        found = list(_tables(pd.DataFrame(self.rows)))
        if self.map:
            places = pd.DataFrame(self.map)
            marked = places["setting"] + np.where(places["significant"], "*", "")
            levels = {"H": "high", "M": "medium", "L": "low"}
            grid = {
                f"AID {name}": [" ".join(marked[places["cell"] == ad + aid]) for ad in levels]
                for aid, name in levels.items()
            }
            remark = "* mln and rdn both beat ic significantly, with 30% and with 90% known."
            found.append(Section(pd.DataFrame({"AD": list(levels.values()), **grid}), "Figure 7", remark))
        if self.weights:
            weights = pd.DataFrame(
                {
                    "set": each.setting,
                    "class": each.label,
                    "mean |word|": np.abs(list(each.words.values())).mean(),
                    "largest word": max(each.words.values()),
                    "own-class neighbor": each.neighbors[each.label],
                }
                for each in self.weights
            )
            found.append(Section(weights, "Figures 1 and 2: ica's weights", "--figure FILE.png draws them all."))
        return [*found, Section(pd.DataFrame(), "Beside the paper", "\n".join(self.notes))]


def _tables(rows: pd.DataFrame) -> Iterator[Section]:
    """Yield a table for each measure, with a line for each setting and the published figure in brackets."""

    def shown(row: "pd.Series[Any]") -> str:
        error = (
            f" ±{row['standard_error']:.3f}" if row["measure"] == "accuracy" and pd.notna(row["standard_error"]) else ""
        )
        star = "*" if pd.notna(row["p_value"]) and row["p_value"] < 0.05 else ""
        return f"{row['measured']:.3f}{error}{star}" + ("" if pd.isna(row["published"]) else f" ({row['published']:g})")

    rows = rows.assign(
        cell=rows.apply(shown, axis="columns"),
        table=rows["measure"].replace({"AD": "autocorrelation", "AID": "autocorrelation"}),
        column=rows["method"].fillna(rows["measure"]),
        known=rows["known"].map("{:g}%".format, na_action="ignore"),
    )
    for measure in dict.fromkeys(rows["table"]):
        part = rows[rows["table"] == measure]
        keys = ["setting", *(it for it in ("variant", "split", "features", "known") if part[it].nunique() > 1)]
        lines: dict[tuple[str, ...], dict[str, str]] = {}
        for *key, column, cell in part[[*keys, "column", "cell"]].itertuples(index=False):
            lines.setdefault(tuple(key), dict(zip(keys, key, strict=True)))[column] = cell
        remarks = {
            "Published figures are in brackets.": part["published"].notna().any(),
            "* differs from ic with p < 0.05, by the paired t-test.": part["p_value"].notna().any(),
        }
        yield Section(pd.DataFrame(lines.values()), measure.capitalize(), " ".join(it for it in remarks if remarks[it]))
