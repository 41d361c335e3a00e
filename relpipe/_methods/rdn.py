"""The relational dependency network (Neville and Jensen): the target's conditional is fitted by itself, as
pseudo-likelihood allows, and the joint distribution is that of an ordered Gibbs sampler.
"""

from dataclasses import replace

from relpipe._core.evidence import Evidence
from relpipe._core.options import MethodOptions
from relpipe._methods import gibbs


def fit(evidence: Evidence, options: MethodOptions) -> gibbs.Sampled:
    """Fit a Gibbs sampler that checks its convergence. The default learner is the relational Bayesian classifier."""
    learner = "rbc" if options.learner is None else options.learner
    return replace(gibbs.fit(evidence, replace(options, learner=learner)), check=True)
