"""The findings about a recommender, and their HTML page."""

import logging
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np

from relpipe._analysis.evaluation.results import Evaluation
from relpipe._core import log
from relpipe._methods.ranking.fitting import FittedRanking
from relpipe._predictions.lists import ListTables, spelled_keys
from relpipe._questions.pairs.task import PairTask
from relpipe._questions.pairs.wording import PairWords
from relpipe._reporting.pages import template
from relpipe._reporting.report.results import Report, TopFeature
from relpipe._targets.metrics import METRICS
from relpipe._targets.rankings import NO_ITEM, Lists
from relpipe._validation.expectation import Expected
from relpipe._validation.pairs.checked import CheckedLists

_MOST_FEATURES = 12
_MOST_RANKS = 20
_SHOWN_RANKS = 3  # of each example
_BINS = 10
_QUERIES = {
    "ranks": "select rank, avg(label::int) as right\nfrom held_out\ngroup by rank\norder by rank",
    "features": "select *\nfrom features\nlimit 100",
    "predictions": "select *\nfrom predictions\nlimit 100",
}


def findings_of(
    task: PairTask,
    fitted: FittedRanking,
    evaluation: Evaluation,
    expected: Expected | None,
    messages: Sequence[log.Note],
) -> Report:
    """Return a report without its page. A feature's `relevance` is its share of the ranker's gain."""
    ranker, features = fitted.ranker, []
    if ranker.boosters:
        gains = sum(np.asarray(booster.feature_importance("gain"), float) for booster in ranker.boosters)
        shares = np.asarray(gains) / max(np.sum(gains), 1e-300)
        order = np.argsort(-shares, kind="stable")[:_MOST_FEATURES]
        features = [TopFeature(ranker.features[at], float(shares[at])) for at in order if shares[at]]
    return Report(
        target=task.terms.name,
        method="auto",
        rows=task.database.tables[task.terms.rows.table].rows,
        classes={},
        diagnosis=None,
        evaluation=evaluation,
        curve=(),
        confusion={},
        features=tuple(features),
        least_certain=(),
        warnings=log.warnings_in(messages),
        notes=tuple(message.text for message in messages if message.level < logging.WARNING),
        sql=dict(_QUERIES),
        expected=expected,
    )


def render(
    report: Report, task: PairTask, fitted: FittedRanking, examples: Lists, reasons: Sequence[str], tables: ListTables
) -> str:
    """Return the HTML of a report, with the lists of a few rows as `examples`, and the reasons of their places."""
    checked, words = fitted.checked[fitted.choice], PairWords.of(task)
    rows, items = spelled_keys(tables.rows.iloc[examples.rows]).tolist(), tables.spelled_items()
    shown = [
        ("" if rank else rows[row], items[examples.items[row, rank]], examples.probabilities[row, rank], reason)
        for (row, rank), reason in zip(np.argwhere(examples.items != NO_ITEM), reasons, strict=True)
        if rank < _SHOWN_RANKS
    ]
    return template("lists/page.html").render(
        report=report,
        terms=task.terms,
        metric=METRICS[report.evaluation.metric].words,
        sees=words.rules | {"ranker": "boosted trees over all candidates", "auto": f"chose {fitted.choice}"},
        by_rank=checked.is_hit[checked.relevant > 0].mean(axis=0)[:_MOST_RANKS].tolist(),
        bins=_bins(checked),
        examples=shown,
        version=version("relpipe"),
    )


def _bins(checked: CheckedLists) -> list[tuple[float, float, int]]:
    """Group the listed items by tenths of probability. Return each group's mean, its share right and its size."""
    is_filled = checked.lists.items != NO_ITEM
    stated, right = checked.lists.probabilities[is_filled], checked.is_hit[is_filled]
    groups = (np.minimum(stated * _BINS, _BINS - 1).astype(int) == number for number in range(_BINS))
    return [(float(stated[it].mean()), float(right[it].mean()), int(it.sum())) for it in groups if it.sum() >= _BINS]
