"""The relational dependency network (Neville and Jensen): the target's conditional is fitted by itself, as
pseudo-likelihood allows, and the joint distribution is that of an ordered Gibbs sampler.
"""

from dataclasses import replace

from relpipe._core.evidence import Evidence
from relpipe._core.options import MethodOptions
from relpipe._methods import collective
from relpipe._methods.gibbs import Sampled


def fit(evidence: Evidence, options: MethodOptions) -> Sampled:
    models = collective.fit(evidence, replace(options, learner="rbc" if options.learner is None else options.learner))
    return Sampled(models, options.burn_in, options.samples, check=True)
