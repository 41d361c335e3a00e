"""A diagnosis and a reproduction as tables for people."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from relpipe._analysis.diagnosis.results import Diagnosis
from relpipe._papers.results import Reproduction
from relpipe._reporting.sections import Section

_MOST_ATTRIBUTES, _MOST_PATHS, _MOST_CLASSES = 5, 12, 10


def of_diagnosis(diagnosis: Diagnosis) -> list[Section]:
    found = []
    if diagnosis.paths:
        paths = pd.DataFrame(diagnosis.paths).drop(columns="table").head(_MOST_PATHS).dropna(axis="columns", how="all")
        paths = paths.rename(columns={"name": "path", "chi_square": "chi-square"})
        remark = "Homophily is 1 if links stay within a class, 0 by chance, and negative if they join opposite classes."
        remark += "\nReached is the share of the rows to predict that have a known neighbor." * ("reached" in paths)
        found.append(Section(paths, "Linked pairs of known rows" + _first(_MOST_PATHS, len(diagnosis.paths)), remark))
        best = max(diagnosis.paths, key=lambda each: (each.kind == "direct", each.coefficient or 0))
        if 0 < len(best.table) <= _MOST_CLASSES:
            table = pd.DataFrame(best.table).reindex(list(best.table)).fillna(0).astype(int)
            found.append(
                Section(table.reset_index(names="", allow_duplicates=True), f"Their classes along {best.name}")
            )
    if diagnosis.attributes:
        attributes = pd.DataFrame(diagnosis.attributes[:_MOST_ATTRIBUTES]).drop(columns="table")
        attributes.columns = pd.Index(["attribute", "chi-square", "degrees of freedom", "coefficient"])
        found.append(Section(attributes, "The most significant attributes"))
    levels = pd.DataFrame([diagnosis.direct, diagnosis.indirect]).rename(columns={"basis": "class against"})
    levels.insert(0, "", ["direct (AD)", "indirect (AID)"])
    remark = (
        f"Cell {diagnosis.cell}: Dhurandhar and Dobra expect collective against independent classification to be "
        f"{diagnosis.expectation.replace('same', 'the same')}, with {diagnosis.baseline} as the baseline."
    )
    remark += "" if diagnosis.linkage is None else f" Linkage {diagnosis.linkage:.3f}."
    verdict = Section(pd.DataFrame(), f"Verdict: {diagnosis.verdict}", diagnosis.summary.replace("\n", " "))
    return [*found, Section(levels, "Autocorrelation", remark), verdict]


def _first(shown: int, count: int) -> str:
    return f" ({shown} of {count} paths; --format json gives all)" if count > shown else ""


def of_reproduction(reproduction: Reproduction) -> list[Section]:
    found = list(_tables(pd.DataFrame(reproduction.rows)))
    if reproduction.map:
        places = pd.DataFrame(reproduction.map)
        marked = places["setting"] + np.where(places["significant"], "*", "")
        levels = {"H": "high", "M": "medium", "L": "low"}
        grid = {
            f"AID {name}": [" ".join(marked[places["cell"] == ad + aid]) for ad in levels]
            for aid, name in levels.items()
        }
        remark = "* mln and rdn both beat ic significantly, with 30% and with 90% known."
        found.append(Section(pd.DataFrame({"AD": list(levels.values()), **grid}), "Figure 7", remark))
    if reproduction.weights:
        weights = pd.DataFrame(
            {
                "set": each.setting,
                "class": each.label,
                "mean |word|": np.abs(list(each.words.values())).mean(),
                "largest word": max(each.words.values()),
                "own-class neighbor": each.neighbors[each.label],
            }
            for each in reproduction.weights
        )
        found.append(Section(weights, "Figures 1 and 2: ica's weights", "--figure FILE.png draws them all."))
    return [*found, Section(pd.DataFrame(), "Beside the paper", "\n".join(reproduction.notes))]


def _tables(rows: pd.DataFrame) -> Iterator[Section]:
    """A line for each setting and a column for each known share or method, with the published figure in brackets."""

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
