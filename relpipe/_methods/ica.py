"""The iterative classification algorithm, as Senliol, Aral and Cataltepe give it."""

from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import Evidence, Floats
from relpipe._core.options import MethodOptions
from relpipe._methods import collective, ic
from relpipe._methods.balance import BalancedSweeper

SWEEPS = 20  # labels that still change by then are cycling


@dataclass(frozen=True)
class Iterative(collective.Method):
    """Fitted ICA, which runs at most `sweeps` sweeps."""

    sweeps: int

    def infer(self, evidence: Evidence) -> Floats:
        """Bootstrap from content, then relabel the hidden rows in random order until the labels are stable."""
        start = self.models.start(evidence)
        random = np.random.default_rng(self.models.seed)
        sweeper = BalancedSweeper(start.sweeper, start.beliefs, self.models.seed)
        labels, beliefs = start.labels, start.beliefs
        for _ in range(self.sweeps):
            before = labels
            labels, beliefs = sweeper.sweep(labels, random.permutation(len(labels)))
            if np.array_equal(labels, before):
                break
        return beliefs


def fit(evidence: Evidence, options: MethodOptions, local: ic.Independent | None = None) -> Iterative:
    """Fit the local and relational models for ICA. The local one may be given."""
    return Iterative(collective.fit(evidence, options, local), options.iterations or SWEEPS)
