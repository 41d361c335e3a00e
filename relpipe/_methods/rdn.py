"""The relational dependency network (Neville and Jensen): the target's conditional is fitted by itself, as
pseudo-likelihood allows, and the joint distribution is that of an ordered Gibbs sampler.
"""

from dataclasses import replace

from relpipe._core.evidence import Evidence
from relpipe._core.options import Settings
from relpipe._methods import collective
from relpipe._methods.gibbs import Sampled


def fit(evidence: Evidence, settings: Settings) -> Sampled:
    models = collective.fit(
        evidence, replace(settings, learner="rbc" if settings.learner is None else settings.learner)
    )
    return Sampled(models, settings.burn_in, settings.samples, check=True)
