"""Scoring content by a linear model whose coefficients are a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from relpipe._backends.sql.scratch import Scratch
from relpipe._core.evidence import Feature
from relpipe._engines import columns, sql
from relpipe._engines.sql import Sql
from relpipe._features.plan import Plan
from relpipe._graph.dataset import Dataset
from relpipe._learners.linear import LinearModel
from relpipe._learners.scaling import arcsinh_scale


def feature_keys(plan: Plan, features: Sequence[Feature]) -> dict[str, Any]:
    """Return the columns by which a table of some features joins the view `_cells`, with their names for a reader."""
    attributes = {(it.path.name, it.name): at for at, it in enumerate(plan.attributes)}
    return {
        "feature": pd.Series([it.name for it in features], dtype="str"),
        "attribute": np.array([attributes.get((it.path, it.attribute), -1) for it in features], int),
        "aggregate": pd.Series([it.aggregate for it in features], dtype="str"),
        "category": pd.Series([it.category for it in features], dtype="str"),
    }


class Content:
    """Computes the class scores that a linear model gives the rows' features, once for each model."""

    def __init__(
        self, dataset: Dataset, scratch: Scratch, numbers: Sequence[Feature], indicators: Sequence[Feature]
    ) -> None:
        """`numbers` and `indicators` are the features that the models were fitted on."""
        self._dataset, self._scratch, self._numbers, self._indicators = dataset, scratch, numbers, indicators
        self._scored: list[tuple[LinearModel, Sql]] = []

    def scores(self, model: LinearModel, rows: Sql) -> Sql:
        """Return a table of the scores of some rows."""
        scored = next((table for its, table in self._scored if its is model), None)
        if scored is None:
            self._scored.append((model, scored := self._scratch.table("content", self._of_all_rows(model))))
        select = columns.rows_among(scored, rows)
        return self._scratch.table("scores", select)

    def _of_all_rows(self, model: LinearModel) -> Sql:
        scaling, count = model.inputs.scaling, len(model.intercept)
        numbers, indicators = (
            [self._numbers[at] for at in scaling.numbers],
            [self._indicators[at] for at in scaling.indicators],
        )
        weights = model.weights[: len(scaling.scale)] * scaling.scale[:, None]
        absent = arcsinh_scale(np.array([it.default for it in numbers]), scaling.center, scaling.spread)
        intercept = model.intercept + (absent - scaling.offset) @ weights[: len(numbers)]

        features, blank = [*numbers, *indicators], np.zeros(len(indicators))
        coefficients = {
            **feature_keys(self._dataset.plan, features),
            "is_number": np.arange(len(features)) < len(numbers),
            "center": np.concatenate([scaling.center, blank]),
            "spread": np.concatenate([scaling.spread, blank + 1]),
            "absent": np.concatenate([absent, blank]),
            **{columns.column(at): weights[:, at] for at in range(count)},
        }
        products = (sql.text("sum({it})", it=columns.exact(it)) for it in columns.each(count, "input * {c}"))
        return self._dataset.views.step(
            "inference/content_scores",
            coefficients=self._scratch.constants("coefficients", pd.DataFrame(coefficients)),
            columns=columns.bare(count),
            sums=columns.named(products),
            scores=columns.named(map(columns.exact, columns.each(count, "{value} + coalesce(sums.{c}, 0)", intercept))),
        )
