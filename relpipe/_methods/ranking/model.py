"""A fitted recommender: boosted trees over the features of the candidates, or a rule of thumb."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from relpipe._core import parallel
from relpipe._core.evidence import Floats, Ints
from relpipe._graph.pairs.candidates import CandidatePairs, Proposer
from relpipe._graph.pairs.sources import POPULAR
from relpipe._learners import lightgbm_wrapper
from relpipe._methods.ranking.calibration import calibration_inputs, probabilities
from relpipe._targets.rankings import NO_ITEM, Lists, best_places

if TYPE_CHECKING:
    from lightgbm import Booster

Result = TypeVar("Result")


@dataclass(frozen=True)
class Ranker:
    """Orders the candidates of a row, and gives each a probability."""

    breadth: int  # about how many candidates a row gets
    features: Sequence[str]  # that the boosters read
    boosters: Sequence[Booster]  # whose scores add up. The probabilities go by the first, which was checked
    rule: str | None = None  # the one feature to order by, in place of boosters
    calibration: Floats | None = None  # the weights that give the probabilities

    def breadth_for(self, top: int) -> int:
        """Return how many candidates a row needs for a list that is so long."""
        return max(self.breadth, 2 * top)

    def scores(self, inputs: Floats) -> Floats:
        """Return the score of each booster, as (boosters, pairs), for a matrix of its `features`."""
        if not len(inputs):
            return np.zeros((len(self.boosters), 0))
        return np.array([lightgbm_wrapper.raw_scores(booster, inputs)[:, 0] for booster in self.boosters])

    def ranked(self, candidates: CandidatePairs, top: int) -> tuple[Ints, Floats]:
        """Return the places of each row's best candidates, and the inputs of their calibration."""
        if self.rule:
            scores = np.arcsinh(np.nan_to_num(candidates.matrix([self.rule]).T))
        else:
            scores = self.scores(candidates.matrix(self.features))
        places = best_places(candidates.chosen.starts, scores.sum(axis=0), candidates.features[POPULAR], top)
        return places, calibration_inputs(candidates, places, scores[0])

    def lists(self, candidates: CandidatePairs, places: Ints, inputs: Floats) -> Lists:
        """Return the lists that were `ranked`."""
        chances = np.zeros(places.shape) if self.calibration is None else probabilities(inputs, self.calibration)
        return Lists(candidates.block, np.append(candidates.items, NO_ITEM)[places], chances)


def each_block(proposer: Proposer, rows: Ints, work: Callable[[CandidatePairs], Result]) -> list[Result]:
    """Make the candidates of some rows block by block, and keep only what `work` makes of each."""
    return parallel.each(lambda block: work(proposer.candidates(block)), proposer.blocks(rows))


def joined(parts: Sequence[Lists]) -> Lists:
    return Lists(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
