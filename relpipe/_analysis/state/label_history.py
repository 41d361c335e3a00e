"""The history of the labels themselves. A parent's column may sum it up, as a patient's count of missed visits does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from relpipe._core.evidence import HIDDEN, Floats, Ints, Mask
from relpipe._core.names import quoted
from relpipe._graph.dataset import Dataset

_MOST_ROWS = 300  # of an entity. In a summary of more, one label hardly shows
_MOST_CLASSES = 4  # the commonest ones
_LATEST = 3  # labels, of which the mean is kept too


class LabelHistory(NamedTuple):
    """Summaries of the labels of the rows that share one kind of entity with a sampled row, up to that row's time."""

    values: Floats  # with a row for each of the sample
    names: list[str]
    today: Ints  # the rows of the sample that are compared, at most one for an entity
    before: Ints


def label_histories(dataset: Dataset, before_starts: float, is_today: Mask, is_before: Mask) -> list[LabelHistory]:
    """Return a history for each kind of entity, while the table `_state_sample` exists."""
    views = dataset.views
    target = dataset.plan.target
    select = views.step(
        "state/entity_labels",
        known=target.select_known(views),
        hidden=HIDDEN,
        before_starts=before_starts,
        most_rows=_MOST_ROWS,
    )
    members = views.engine.frame(select)
    is_number = target.numbers_to_learn(np.zeros(0)) is not None
    return [
        _history(rows, f"{quoted(target.column)} by {path}", is_number, is_today, is_before)
        for path, rows in members.groupby("path", sort=True)
    ]


def _history(members: pd.DataFrame, subject: str, is_number: bool, is_today: Mask, is_before: Mask) -> LabelHistory:
    is_known = members["class"] != HIDDEN
    is_sampled = members["sampled"] >= 0
    of_today = is_sampled & is_today[members["sampled"]]
    of_before = is_sampled & is_before[members["sampled"]]

    # A column holds the label of today's row only if that is known. The rows from before are treated alike.
    counts_own_label = bool(is_known[of_today].mean() > 0.5)
    of_today &= is_known == counts_own_label
    summaries = pd.concat(list(_summaries(members[is_known], is_number)), axis=1).reindex(members.index)
    summaries = summaries.groupby(members["entity"]).ffill()
    if not counts_own_label:
        summaries = summaries.groupby(members["entity"]).shift()

    values = summaries.groupby(members["sampled"]).mean().reindex(range(len(is_today))).to_numpy(float)
    has_history = summaries["the count"].notna()
    today, before = (
        np.unique(members[rows & has_history].drop_duplicates("entity", keep="last")["sampled"])
        for rows in (of_today, of_before)
    )
    return LabelHistory(values, [f"{name} of {subject}" for name in summaries.columns], today, before)


def _summaries(known: pd.DataFrame, is_number: bool) -> Iterator["pd.Series[float]"]:
    """Yield what an application may keep of each entity's labels, after each of them. The rows are in order of time."""
    entity = known["entity"]
    count = known.groupby("entity").cumcount() + 1
    commonest = known["class"].value_counts().sort_index().nlargest(_MOST_CLASSES).index
    yield count.astype(float).rename("the count")
    for outcome in [known["value"]] if is_number else [known["class"] == label for label in commonest]:
        by_entity = outcome.astype(float).groupby(entity)
        total = by_entity.cumsum()
        of_latest = total - total.groupby(entity).shift(_LATEST, fill_value=0)
        yield total.rename("the sum")
        yield (total / count).rename("the mean")
        yield outcome.astype(float).rename("the latest value")
        yield (of_latest / count.clip(upper=_LATEST)).rename("the latest values")
        if is_number:
            yield by_entity.cummax().rename("the highest value")
            yield by_entity.cummin().rename("the lowest value")
        else:
            yield known["moment"].where(outcome).rename("the last time with one value")
