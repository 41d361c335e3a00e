"""drn and wvrn as SQL."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._core import log
from relpipe._core.evidence import NOTHING, Floats
from relpipe._core.options import MethodOptions
from relpipe._engines import columns, sql
from relpipe._engines.columns import each, listed
from relpipe._engines.sql import Sql
from relpipe._learners.base import PRIOR_WEIGHT
from relpipe._methods import drn, wvrn

_SETTLED = 1e-4  # the largest change in a belief after which wvrn stops early


def constant(tables: SqlEvidence, shares: Floats) -> Sql:
    """Give every hidden row the same probabilities."""
    return columns.beside_position(listed(len(shares), "{value}", shares), tables.hidden)


def fit_drn(tables: SqlEvidence, options: MethodOptions) -> drn.NeighborVote | drn.RoleVote:
    """Fit the vote of neighbors, or its form by role where that is clearly better on the sample."""
    vote, kinds, sample = drn.NeighborVote(tables.prior, 1, options.exact_hops), tables.graph.kinds, tables.sample.known
    if not drn.directions_of(kinds):
        return vote
    votes = tables.around_sample(tables.graph.voters(tables.sampled)).sum(axis=1)
    select = sql.text("{roles} order by wanted.position", roles=_roles(tables, tables.sampled, range(len(kinds))))
    roles = np.array([list(role) for role in tables.scratch.engine.arrays(select)["role"]]) == "1"
    return drn.by_role(kinds, sample.classes, sample.labels, votes, roles) or vote


def infer_drn(fitted: drn.NeighborVote, tables: SqlEvidence) -> Sql:
    """Give each hidden row the class shares of its known direct neighbors."""
    select = sql.step(
        "inference/votes",
        rows=tables.hidden,
        totals=tables.graph.voters(tables.hidden).totals(tables.labels),
        counts=listed(tables.classes, "sum(case when class = {k} then totals.c0 else 0 end)"),
        masses=_with_prior(fitted.prior),
    )
    return columns.normalized(tables.classes, select)


def infer_by_role(fitted: drn.RoleVote, tables: SqlEvidence) -> Sql:
    """Give each hidden row the class shares of the known rows in its role."""
    counts = pd.DataFrame(np.array(list(fitted.counts.values()), float)).rename(columns=columns.column)
    counts["role"] = ["".join("01"[has] for has in role) for role in fitted.counts]
    select = sql.step(
        "inference/role_votes",
        roles=_roles(tables, tables.hidden, list(fitted.directions)),
        counts=tables.scratch.constants("roles", counts),
        masses=_with_prior(fitted.prior),
    )
    return columns.normalized(tables.classes, select)


def _with_prior(prior: Floats) -> Sql:
    return listed(len(prior), "coalesce(votes.{c}, 0) + {value}", PRIOR_WEIGHT * prior)


def _roles(tables: SqlEvidence, rows: Sql, relations: Sequence[int]) -> Sql:
    flags = (sql.text("max(case when relation = {it} then '1' else '0' end)", it=at) for at in relations)
    edges = tables.graph.neighbors(rows, relations, weighted=False).edges
    none = sql.text("(select -1 as relation, -1 as source)")
    return sql.step("inference/roles", rows=rows, edges=edges or none, flags=sql.commas(flags))


def fit_wvrn(tables: SqlEvidence, options: MethodOptions) -> wvrn.WeightedVote:
    """Weigh the relations as in memory, judging their agreement on the sample."""
    index = tables.dataset.views["_index"]

    def typical(pool: Sequence[int]) -> float:
        ones = sql.subquery(columns.beside_position(sql.text("0 as class, cast(1 as double) as c0"), index))
        totals = tables.graph.neighbors(index, pool).totals(ones)
        [(mean,)] = tables.scratch.engine.rows(sql.step("inference/mean_degree", totals=totals, nothing=NOTHING))
        return float(np.float32(mean or 0))  # without the digits that depend on the order of the sum

    weights = wvrn.weigh(tables.graph.kinds, tables.followed, tables.agreement, typical)
    return wvrn.WeightedVote(tables.prior, weights, options.iterations or wvrn.ROUNDS)


def infer_wvrn(fitted: wvrn.WeightedVote, tables: SqlEvidence) -> Sql:
    """Run relaxation labeling. The step shrinks from round to round, which damps oscillation."""
    count, scratch, first = tables.classes, tables.scratch, constant(tables, fitted.prior)
    if not any(fitted.weights.values()):
        return first
    neighbors, largest = tables.graph.neighbors(tables.hidden, fitted.weights), max(fitted.weights.values())
    known = {
        "known": tables.known,
        "indicators": listed(count, "cast(case when known.class = {k} then 1 else 0 end as double)"),
    }
    beliefs, unit = scratch.table("beliefs", first), sql.literal(tables.graph.unit(fitted.weights))
    votes = (columns.exact(it, unit) for it in each(count, "weights.weight * totals.{c}"))
    same = {
        "weights": sql.values((at, weight / largest) for at, weight in fitted.weights.items()),
        "columns": columns.bare(count),
        "sums": columns.named(sql.text("sum({it})", it=it) for it in votes),
        "whole": columns.added(each(count, "{c}")),
        "moves": sql.commas(each(count, "coalesce(votes.{c} / votes.whole - beliefs.{c}, 0) as move_{k}")),
        "sizes": sql.commas(each(count, "abs(move_{k})")),
    }
    for step in log.track((wvrn.DECAY ** np.arange(fitted.rounds)).tolist(), "Relaxing"):
        state = sql.step("inference/belief_state", beliefs=beliefs, columns=columns.bare(count), **known)
        totals = neighbors.totals(sql.subquery(state), count)
        moved = listed(count, "least(greatest({c} + {step} * move_{k}, 0), 1)", step=sql.literal(step))
        before = beliefs
        beliefs = scratch.table(
            "beliefs", sql.step("inference/relaxed", totals=totals, beliefs=before, moved=moved, **same)
        )
        scratch.drop(before)
        if (scratch.engine.rows(sql.text("select max(change) from {it}", it=beliefs))[0][0] or 0) < _SETTLED:
            break
    return columns.beside_position(columns.bare(count), beliefs)
