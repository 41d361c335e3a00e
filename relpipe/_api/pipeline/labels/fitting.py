"""Fitting the model of a label, with all that its file holds."""

from dataclasses import replace
from functools import partial

from relpipe import _methods
from relpipe._analysis.drift import take_profile
from relpipe._api.pipeline.labels import LabelPipeline
from relpipe._backends.base import Backend
from relpipe._backends.sql.backend import SqlBackend
from relpipe._backends.sql.export import check_tables_exportable, scoring_query
from relpipe._core import log
from relpipe._features.recipe import FeatureRecipe
from relpipe._graph.dataset import Dataset
from relpipe._graph.nearby import nearby_paths
from relpipe._learners import learner_name
from relpipe._persistence.model import Model


def fit_model(pipeline: LabelPipeline) -> tuple[Model, str]:
    """Return the model, and the query that `sql` asks for."""
    plan, options, method = pipeline.dataset.plan, pipeline.options, pipeline.method
    if options.outputs.sql is not None:
        check_tables_exportable(plan)
    model, backend = _fit_model(pipeline, is_last=not nearby_paths(plan))
    if rule := pipeline.acceptance:
        (log.warn if rule.threshold is None else log.note)(rule.in_words())
    if rule and rule.caution:
        log.warn(rule.caution)
    pipeline.report_flag()
    query = ""
    if options.outputs.sql is not None:
        assert isinstance(backend, SqlBackend), "an export is always given this backend"
        query = scoring_query(model._fitted, backend.tables, options.learning.iterations, rule, options.outputs.flag)
    if nearby_paths(plan) and _methods.supports(method, "content") and _methods.supports(method, "links"):
        model = replace(model, _alone=_fit_without_places(pipeline))
    return model, query


def _fit_model(pipeline: LabelPipeline, *, is_last: bool) -> tuple[Model, Backend]:
    """Fit the call's method. If nothing more is to be fitted, the engine may be closed before that."""
    dataset, backend = pipeline.dataset, pipeline.backend("model")
    evidence = backend.evidence
    recipe = partial(
        FeatureRecipe.of,
        features=evidence.features,
        kinds=backend.kinds,
        options=pipeline.options.task,
        rules=dataset.rules,
    )
    with log.working("Profiling"):
        profile = take_profile(dataset, recipe(dataset.plan))
    if is_last and not backend.uses_engine:
        pipeline.close_engine()
    fitted = pipeline.fit(backend)
    pipeline.predict_for_workspace(backend, fitted)
    plan = dataset.plan.with_texts(fitted.core.texts)
    unread = dataset.plan.own_columns - plan.own_columns  # a model does not ask for codes that told it nothing
    model = Model(
        target=dataset.plan.name,
        method=pipeline.method,
        chosen=fitted.choice,
        learner=learner_name(pipeline.options.learning.learner),
        classes=() if dataset.plan.target.saved_classes is None else evidence.classes,
        known=backend.known,
        features=len(evidence.features.names),
        paths=tuple(kind.name for kind in backend.kinds if kind.is_path),
        warnings=(),
        expected=pipeline.expected,
        _recipe=recipe(plan),
        _profile=profile.without(plan.target.table.name, unread),
        _acceptance=pipeline.acceptance,
        _flag=pipeline.options.outputs.flag,
        _gains=pipeline.gains,
        _fitted=fitted,
        _backend=backend.name,
    )
    return model, backend


def _fit_without_places(pipeline: LabelPipeline) -> Model:
    """Fit a second model, for a source that holds the rows to predict but not their known neighbors."""
    pipeline.options.outputs = replace(pipeline.options.outputs, workspace=None)
    pipeline.keeps_views = False
    with log.recorded([], silent=True):
        unlinked = pipeline.dataset.plan.without_links_from_places()
        pipeline.dataset = Dataset(unlinked, replace(pipeline.options.task, transform=None))
        return _fit_model(pipeline, is_last=True)[0]
