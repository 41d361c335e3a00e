"""A sample of today's rows and of earlier ones, as one dense matrix whose columns are sorted by their origin."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relpipe._analysis.state.label_history import LabelHistory, label_histories
from relpipe._analysis.state.suspects import Origin, shared_history
from relpipe._core.evidence import HIDDEN, Feature, Features, Floats, Ints, Mask
from relpipe._engines import columns, sql
from relpipe._features.history.planning import horizon_of
from relpipe._features.matrices import fetch_features
from relpipe._graph.dataset import Dataset

FEWEST_ROWS = 30  # of today, and from before
_FEWEST_AT_ONCE = 100  # rows of the last time, to stand for today without older ones
_ENOUGH_SHARE = 0.05  # of all rows, which stand for today if their times all differ
_MOST_ENOUGH = 1000
_MOST_OF_A_TIME = 2500  # rows of today, and from before
_MOST_OTHERS = 4000
_RAREST = 0.01  # of the rows, for an indicator
_MOST_OF_AN_ORIGIN = 80  # features
_MOST_CLASSES = 3  # the commonest ones, each of which is an outcome


class SortedFeatures(NamedTuple):
    """Features as one dense matrix."""

    matrix: Floats
    features: list[Feature]
    origins: list[Origin | None]  # None for a feature that is surely past

    @classmethod
    def of(cls, features: Features, doubtful: Mapping[tuple[str, str], Origin]) -> "SortedFeatures":
        """Keep the numbers and the common indicators, but only so many of one doubtful origin."""
        support = np.bincount(features.indicators.indices, minlength=len(features.indicator_names))
        common = [
            column for column in np.argsort(-support, kind="stable") if support[column] >= _RAREST * len(features)
        ]
        numbers = len(features.number_names)
        names = features.names
        taken: Counter[object] = Counter()
        kept = []
        for column in [*range(numbers), *(numbers + indicator for indicator in common)]:
            feature = names[column]
            origin = doubtful.get((feature.path, feature.attribute)) or feature.attribute
            taken[origin] += 1
            if taken[origin] <= _MOST_OF_AN_ORIGIN:
                kept.append(column)
        indicators = features.indicators[:, [column - numbers for column in kept if column >= numbers]]
        matrix = np.hstack([features.numbers[:, [column for column in kept if column < numbers]], indicators.toarray()])
        kept_names = [names[column] for column in kept]
        return cls(matrix, kept_names, [doubtful.get((feature.path, feature.attribute)) for feature in kept_names])

    def columns_of(self, origin: Origin | None) -> list[int]:
        return [column for column, its in enumerate(self.origins) if its == origin]


@dataclass(frozen=True)
class StateSample:
    """Rows from the end of the data, and from before it."""

    inputs: SortedFeatures
    times: Floats
    is_today: Mask
    is_before: Mask  # the rows that today's are compared with
    learned_from: Ints  # the earlier rows that have a label
    outcomes: list[Floats]  # of those rows, each with the mean 0 and the variance 1
    shared: frozenset[str] = frozenset()  # the features of history that many rows have in common
    label_histories: Sequence[LabelHistory] = ()
    ends_rows: bool = False  # whether rows leave with their event, so that the mix of those that stay drifts


def draw_sample(dataset: Dataset, doubtful: Mapping[tuple[str, str], Origin], cycle: float = 0) -> StateSample | None:
    """Fetch the sample, or return None if the rows are too few to compare.

    With the days of a `cycle`, today's rows are compared with ones of the same season.
    """
    views = dataset.views
    plan = dataset.plan
    enough = int(np.clip(_ENOUGH_SHARE * plan.rows.count, FEWEST_ROWS, _MOST_ENOUGH))
    fewest_at_once = 1 if plan.question.cutoff_column else _FEWEST_AT_ONCE
    back = sql.text("(starts - first_moment) / 10")
    if cycle:
        back = sql.text(
            "ceil({back} / {cycle}) * {cycle} - {slack}", back=back, cycle=cycle, slack=horizon_of(plan) / 2
        )
    edges = views.engine.record(views.step("state/edges", enough=enough, fewest_at_once=fewest_at_once, back=back))
    if min(edges["today_rows"] or 0, edges["before_rows"] or 0) < FEWEST_ROWS:
        return None
    select = views.step(
        "state/sample",
        known=plan.target.select_known(views),
        hidden=HIDDEN,
        draw=columns.draw(0),
        today=float(edges["today"]),
        before_starts=float(edges["before_starts"]),
        before_ends=float(edges["before_ends"]),
        today_rate=_MOST_OF_A_TIME / float(edges["today_rows"]),
        before_rate=_MOST_OF_A_TIME / float(edges["before_rows"]),
        other_rate=_MOST_OTHERS / float(edges["all_rows"]),
    )
    index = views["_state_sample"]
    views.engine.materialize(index, select)
    rows = views.engine.arrays(sql.text("select moment, class, value from {index} order by position", index=index))
    features = fetch_features(views, plan, index, len(rows["moment"]))
    if (series := plan.question.series_features) and series.smoothed:
        # Today's smoothed values may lie far beyond any earlier ones, at the peak of a season.
        features = features.only(
            np.flatnonzero([feature.name not in series.of_smoothing for feature in features.names])
        )

    times = np.asarray(rows["moment"], float)
    is_today = times >= edges["today"]
    is_before = (times >= edges["before_starts"]) & (times <= edges["before_ends"])
    has_links = plan.question.links_examples
    labels = label_histories(dataset, float(edges["before_starts"]), is_today, is_before) if has_links else []
    views.engine.run(sql.text("drop table {index}", index=index))

    learned_from = np.flatnonzero(~is_today & (rows["class"] != HIDDEN))
    numbers = plan.target.numbers_to_learn(np.asarray(rows["value"][learned_from], float))
    outcomes = _outcomes(rows["class"][learned_from], numbers)
    inputs = SortedFeatures.of(features, doubtful)
    return StateSample(
        inputs,
        times,
        is_today,
        is_before,
        learned_from,
        outcomes,
        shared_history(plan),
        labels,
        plan.question.ends_rows,
    )


def _outcomes(classes: Ints, numbers: Floats | None) -> list[Floats]:
    """Return the numbers' ranks, or whether a row is of each of the commonest classes. Of two, one says it all."""
    if numbers is not None:
        _, value_of_row, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
        outcomes = [(np.cumsum(sizes) - sizes / 2)[value_of_row]]
    else:
        sizes = np.bincount(classes)
        count = min(int(np.count_nonzero(sizes)) - 1, _MOST_CLASSES)
        outcomes = [(classes == label).astype(float) for label in np.argsort(-sizes, kind="stable")[: max(count, 0)]]
    return [(outcome - outcome.mean()) / outcome.std() for outcome in outcomes if len(outcome) and outcome.std()]
