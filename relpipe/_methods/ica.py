"""The iterative classification algorithm, as Senliol, Aral and Cataltepe give it."""

from dataclasses import dataclass

import numpy as np

from relpipe._evidence import Evidence, Floats
from relpipe._methods import collective
from relpipe._options import Settings

_SWEEPS = 20  # labels that still change by then are cycling


@dataclass(frozen=True)
class Iterative:
    models: collective.Collective
    sweeps: int

    def infer(self, evidence: Evidence) -> Floats:
        """Bootstrap from content, then relabel the hidden rows in random order until the labels are stable."""
        start = self.models.start(evidence)
        random = np.random.default_rng(self.models.seed)
        labels, beliefs, shares = start.labels, start.beliefs, start.beliefs.mean(axis=0)
        picked = beliefs.argmax(axis=1)
        for _ in range(self.sweeps):
            if collective.drifted(picked, shares):
                start.sweeper.tilt = collective.balancing_tilt(beliefs, shares, self.models.seed)
            picked, beliefs = start.sweeper.sweep(labels, random.permutation(len(labels)))
            if np.array_equal(picked, labels):
                break
            labels = picked
        return beliefs


def fit(evidence: Evidence, settings: Settings) -> Iterative:
    return Iterative(collective.fit(evidence, settings), settings.iterations or _SWEEPS)
