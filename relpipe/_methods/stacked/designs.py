"""The neighbors' averaged attributes, as the design matrix of a ridge regression on the known rows.

Averages of sparse attributes are dense, so a wide matrix of them is never formed. How that is avoided depends on
what a hop costs, and so on the kind of walk.
"""

from dataclasses import replace
from functools import singledispatch

import numpy as np

from relpipe._core.evidence import Evidence, Features, Floats
from relpipe._core.evidence.population import population_of
from relpipe._graph.deferred import rowwise
from relpipe._methods.stacked import budget
from relpipe._methods.stacked.content import ContentScaling, Matrix, dense
from relpipe._methods.stacked.ridge import Design
from relpipe._methods.stacked.walks import EngineWalk, MatrixWalk, Reach, Walk

_MOST_FORMED = 128  # attributes, up to which their averages are computed in memory
_MOST_CACHED_CELLS = 5_000_000  # of those averages, up to which they are kept for further fits
_AXES = 64  # columns that may cross an engine's links, or half as many where the links are many
_POWER_ITERATIONS = 3  # of the randomized SVD that finds those axes


@singledispatch
def averaged_design(walk: Walk, reach: Reach, scaling: ContentScaling, evidence: Evidence) -> Design:
    """Return the known rows' averages of the centered attributes at some reach."""
    raise NotImplementedError(f"no design is registered for {type(walk)}")


@averaged_design.register
def _in_memory(walk: MatrixWalk, reach: Reach, scaling: ContentScaling, evidence: Evidence) -> Design:
    """Form the averages of few attributes. For many, let the solver go back and forth over the links."""
    content = scaling.matrix(evidence.features)
    row_count, width = content.shape
    if width > _MOST_FORMED:
        return _by_products(walk, reach, content, scaling.typical, evidence)
    if row_count * width > _MOST_CACHED_CELLS:
        return Design.of(walk.averaged_for(evidence.known, reach, dense(content) - scaling.typical))
    averaged = evidence.features.cached(
        (scaling, walk, reach), lambda: walk.averaged(reach, dense(content) - scaling.typical)
    )
    return Design.of(averaged[evidence.known])


@averaged_design.register
def _in_engine(walk: EngineWalk, reach: Reach, scaling: ContentScaling, evidence: Evidence) -> Design:
    """Form the averages, of many attributes only along their principal axes. Each hop here is a round of SQL."""
    population = population_of(evidence)
    content = rowwise(scaling.matrix, population.features)
    axis_count = _AXES if population.size(walk.relation) <= budget.MANY_LINKS else _AXES // 2
    if len(scaling.scale) <= axis_count:
        axes = None
        narrow = rowwise(dense, content) - scaling.typical
    else:
        axes = _principal_axes(evidence.features, scaling, axis_count)
        narrow = content @ axes - scaling.typical @ axes
    averaged = population.fetch(walk.averaged(reach, narrow), evidence.known)
    return replace(Design.of(averaged), axes=axes)


def _by_products(walk: MatrixWalk, reach: Reach, content: Matrix, center: Floats, evidence: Evidence) -> Design:
    """Return the design as its two products, each of which moves only a few columns over the links."""

    def times(weights: Floats) -> Floats:
        return walk.averaged(reach, content @ weights - center @ weights)[evidence.known]

    def transposed_times(values: Floats) -> Floats:
        of_all_rows = np.zeros((content.shape[0], values.shape[1]), np.float32)
        of_all_rows[evidence.known] = values
        sent_back = walk.transposed(reach, of_all_rows)
        return content.T @ sent_back - np.outer(center, sent_back.sum(axis=0))

    return Design(content.shape[1], times, transposed_times)


def _principal_axes(features: Features, scaling: ContentScaling, count: int) -> Floats:
    """Return the first principal axes of the scaled features, as (attributes, axes)."""
    from sklearn.utils.extmath import randomized_svd

    def decompose() -> Floats:
        _, _, axes = randomized_svd(scaling.matrix(features), count, n_iter=_POWER_ITERATIONS, random_state=0)
        return np.asarray(axes.T, np.float32)

    return features.cached((scaling, count), decompose)
