"""ic and ica with a linear learner.

In memory, ica relabels one row after another. Here a round relabels many at once, and two linked rows could swap their
classes for ever. So each round passes over a random third of the rows.
"""

from typing import cast

import numpy as np
import pandas as pd

from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._core import log
from relpipe._core.evidence import NOTHING, Floats
from relpipe._core.options import MethodOptions
from relpipe._engines import columns, sql
from relpipe._engines.columns import each, listed
from relpipe._engines.sql import Sql
from relpipe._graph.neighbors import aggregated
from relpipe._learners import find_learner
from relpipe._learners.base import Examples, softmax
from relpipe._learners.linear import LinearModel
from relpipe._methods import balance, collective, ic, ica

_UPDATED = 2 / 3
_SETTLED = 0.001  # the share of the rows that may still want another class when the rounds stop
_BALANCING_ROWS = 5000
_AGGREGATES = {
    "count": sql.text("c0"),
    "exists": sql.text("1"),
    "proportion": sql.text("c0 / sum(c0) over (partition by relation, position)"),
    "mode": sql.text(
        "case when row_number() over (partition by relation, position order by round(c0, 8) desc, class) = 1 "
        "then 1 else 0 end"
    ),
}


def infer_ic(fitted: ic.Independent, tables: SqlEvidence) -> Sql:
    """Return a SELECT of the hidden rows' probabilities from content alone."""
    return columns.softmax(tables.classes, _content(fitted.model, tables))


def fit_ica(tables: SqlEvidence, options: MethodOptions, local: ic.Independent) -> ica.Iterative:
    """Fit the relational model as in memory, with the hidden neighbors filled in by the local one."""
    aggregate, followed, model = options.aggregate or "count", tables.followed, local.model
    if followed:
        sample, state = tables.sample.known, _state(tables, _bootstrap(local, tables, options.seed))
        totals = tables.around_sample(tables.graph.neighbors(tables.sampled, followed), state)[:, list(followed)]
        names = tuple(tables.graph.kinds[at].name for at in followed)
        examples = Examples(
            sample.features, sample.labels, sample.classes, aggregated(totals, aggregate), names, aggregate
        )
        model = find_learner(options.learner)(examples, options.seed)
    models = collective.Collective(local, model, followed, False, aggregate, options.seed)
    return ica.Iterative(models, options.iterations or ica.SWEEPS)


def infer_ica(fitted: ica.Iterative, tables: SqlEvidence, *, early: bool = True) -> Sql:
    """Relabel the hidden rows round by round. Unless `early`, all rounds run even if the labels have settled."""
    models, count, scratch = fitted.models, tables.classes, tables.scratch
    if not models.followed:
        return infer_ic(models.local, tables)
    neighbors, guesses = (
        tables.graph.neighbors(tables.hidden, models.followed),
        _bootstrap(models.local, tables, models.seed),
    )
    same = {
        "content": _content(models.relational, tables),
        "coefficients": _coefficients(models, tables),
        "aggregate": _AGGREGATES[models.aggregate],
        "nothing": sql.literal(NOTHING),
        "columns": columns.bare(count),
        "zeros": columns.zeros(count),
        "sums": listed(count, "sum({c})"),
        "products": columns.named(map(columns.exact, each(count, "around.value * coefficients.{c}"))),
    }
    scores, balancer = None, _Balancer(tables, models.seed)
    for number in log.track(range(fitted.sweeps), "Relabeling"):
        before, totals = scores, neighbors.totals(_state(tables, guesses))
        scores = scratch.table(
            "scores", sql.step("inference/relational_scores", totals=totals, guesses=guesses, **same)
        )
        if before:
            scratch.drop(before)
        if number == fitted.sweeps - 1:
            break
        wanted = balancer.best(scores)
        unsettled = sql.text("({wanted}) as wanted where best <> held", wanted=wanted)
        if early and scratch.engine.count(unsettled) <= _SETTLED * tables.hidden_count:
            break
        draw, share = columns.draw(models.seed, 1, number), _UPDATED if number else 1.0
        guesses = scratch.view("guesses", sql.step("inference/relabeled", scores=wanted, draw=draw, share=share))
    assert scores is not None
    return columns.softmax(count, scores)


def _content(model: object, tables: SqlEvidence) -> Sql:
    return tables.content.scores(cast(LinearModel, model), tables.hidden)


def _coefficients(models: collective.Collective, tables: SqlEvidence) -> Sql:
    model, count = cast(LinearModel, models.relational), tables.classes
    scale = model.inputs.neighbor_scale
    frame = pd.DataFrame(model.weights[-len(scale) :] * scale[:, None]).rename(columns=columns.column)
    frame["relation"], frame["class"] = (
        np.repeat(models.followed, count),
        np.tile(np.arange(count), len(models.followed)),
    )
    return tables.scratch.constants("coefficients", frame)


def _bootstrap(local: ic.Independent, tables: SqlEvidence, seed: int) -> Sql:
    wanted = _Balancer(tables, seed).best(_content(local.model, tables))
    return tables.scratch.view("guesses", sql.text("select position, best as class from ({it}) as wanted", it=wanted))


def _state(tables: SqlEvidence, guesses: Sql) -> Sql:
    trust = collective.trust(int(tables.class_sizes.sum()), tables.hidden_count)
    return sql.subquery(sql.step("inference/state", labels=tables.labels, trust=trust, guesses=guesses))


class _Balancer:
    """Keeps the guesses at the class shares of the first scores, as `_methods.balance` does, judging on a sample."""

    def __init__(self, tables: SqlEvidence, seed: int) -> None:
        self._tables, self._seed = tables, seed
        self._shares: Floats | None = None
        self._correcting = False

    def best(self, scores: Sql) -> Sql:
        """Add to the scores the class that each row should show its neighbors."""
        count, plain = self._tables.classes, sql.select_all(scores)
        if not self._tables.hidden_count:
            return columns.best(count, plain)
        found = self._sample(scores, each(count, "{c}"))
        if self._shares is None:
            self._shares = softmax(found).mean(axis=0)
        self._correcting |= balance.drifted(found.argmax(axis=1), self._shares)
        if not self._correcting:
            return columns.best(count, plain)
        noisy = [
            sql.text("{score} + 1e-6 * {draw}", score=score, draw=columns.draw(self._seed, 2, at))
            for at, score in enumerate(each(count, "{c}"))
        ]
        offsets = balance.offsets_for(self._sample(scores, noisy), self._shares)
        tilted = (sql.text("{it} + {by}", it=it, by=by) for it, by in zip(noisy, offsets.tolist(), strict=True))
        kept = [sql.name(it) for it in self._tables.scratch.engine.columns(scores) if it in ("position", "held")]
        select = sql.text(
            "select {kept}, {them} from {it}", kept=sql.commas(kept), them=columns.named(tilted), it=scores
        )
        return columns.best(count, select)

    def _sample(self, scores: Sql, values: list[Sql]) -> Floats:
        draw, rate = columns.draw(self._seed, 3), _BALANCING_ROWS / self._tables.hidden_count
        select = sql.step(
            "inference/sampled_scores", columns=columns.named(values), scores=scores, draw=draw, rate=rate
        )
        return np.column_stack(list(self._tables.scratch.engine.arrays(select).values()))
