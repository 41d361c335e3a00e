"""Keep one class from taking over a dense graph.

Weights are learned from how each label depends on those around it. Where rows have many links, the labeling that
scores best under those weights can give all rows one class, whatever the known labels say. A sampler that mixes well
finds that labeling, so the guard of the other collective methods is needed here too.
"""

import numpy as np

from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._core.options import MethodOptions
from relpipe._graph.neighbors import label_totals
from relpipe._learners.base import normalized, with_prior
from relpipe._methods.balance import Anchor, collapsed
from relpipe._methods.mln import sampling
from relpipe._methods.mln.chains import Sampler
from relpipe._methods.mln.sampling import Net


def unflooded(
    marginals: Floats,
    evidence: Evidence,
    prior: Floats,
    net: Net,
    sample: Sampler,
    options: MethodOptions,
    random: np.random.Generator,
) -> Floats:
    """Return the marginals, sampled again if one class has taken the rows that have a known neighbor.

    The new chain holds those rows at the class shares that they have while each one's hidden neighbors follow their
    own known neighbors. Where those shares bear the one class out, the marginals stay as they are.
    """
    votes = label_totals(evidence.relations, evidence.one_hot(), evidence.hidden).sum(axis=1)
    informed = votes.any(axis=1)
    if not informed.any() or not collapsed(marginals[informed], prior):
        return marginals
    labels = _drawn(np.where(informed[:, None], with_prior(votes, prior), marginals), random)
    anchor = Anchor(_conditionals(net, labels)[informed])
    if not anchor.has_drifted(marginals[informed]):
        return marginals

    total, unused = np.zeros_like(marginals), np.zeros_like(marginals)
    tilted = net._replace(field=net.field.copy())
    for sweep in range(options.burn_in + options.samples):
        sample(tilted, labels, 1, 0, random, unused)
        beliefs = _conditionals(net, labels)  # without the tilt, which acts only on the labels that neighbors see
        if sweep >= options.burn_in:
            total += beliefs
        anchor.follow(beliefs[informed])
        if anchor.bias is not None:
            tilted.field[informed] = net.field[informed] + anchor.bias
    return np.where(informed[:, None], normalized(total), marginals)


def _drawn(beliefs: Floats, random: np.random.Generator) -> Ints:
    """Draw a label for each row from its probabilities."""
    return np.asarray(random.multinomial(1, normalized(beliefs)).argmax(axis=1))


def _conditionals(net: Net, labels: Ints) -> Floats:
    """Return each row's probabilities given the labels of all others."""
    beliefs = np.zeros_like(net.field)
    sampling.add_conditionals(net, labels, beliefs)
    return beliefs
