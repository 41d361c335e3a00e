"""The functions that learn from the known rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from relpipe import _methods, _names, _notes, _parallel
from relpipe._api.calls import keep_workspace, opened, reproducibly
from relpipe._errors import UsageError
from relpipe._evaluation.results import Evaluation
from relpipe._evidence import Evidence, Floats
from relpipe._learners import check_learner
from relpipe._learners.base import describe
from relpipe._names import counted, quoted
from relpipe._options import (
    FilePath,
    LearningOptions,
    Protocol,
    Reading,
    Scope,
    Settings,
    check_choice,
    check_known,
    percentages,
    pick,
)
from relpipe._views.task import Task


def classify(
    source: object,
    target: str,
    *,
    method: str = "auto",
    learner: Any = None,
    seed: int = 0,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    **options: Unpack[LearningOptions],
) -> pd.DataFrame:
    """Learn from the rows whose target ("table.column") is known, and predict those where it is missing.

    Returns one row for each of them, in key order: its key, `prediction`, `probability`, and `p_<class>` for each
    class. `attrs["method"]` names the method that made them, `attrs["model"]` holds its rules or weighted clauses if
    it has any, and `attrs["warnings"]` lists what was odd in the data. docs/reference.md describes the options.
    """
    check_known(options, LearningOptions.__annotations__)
    check_choice("method", method, _methods.METHODS)
    check_learner(learner)
    scope, settings = pick(Scope, options), pick(Settings, {**options, "learner": learner, "seed": seed})
    _check_rules([method], settings)
    with _notes.recorded([]) as said:
        with opened(source, Reading(schema, ignore, encoding, engine, threads, memory_limit)) as catalog:
            task = Task(catalog, target, scope)
            keep_workspace(workspace, catalog, task)
            keys, classes = task.hidden_keys(), task.plan.target.classes["value"]
            evidence = None if keys.empty else task.evidence_for([method], settings)
        if evidence is None:
            _notes.warn(
                f"Nothing to predict: no value of {quoted(task.name)} is missing. "
                "`relpipe evaluate` scores methods on it."
            )
            beliefs: Floats = np.zeros((0, len(classes)))
            model: list[str] = []
        else:
            with _parallel.limited(catalog.reading.threads):
                beliefs, method, model = _infer(evidence, method, settings)
    predictions = _predictions(keys, classes, beliefs)
    predictions.attrs.update(method=method, model=model, warnings=list(_notes.warnings_in(said)))
    return predictions


def evaluate(
    source: object,
    target: str,
    *,
    methods: str | Sequence[str] = ("ic", "drn", "ica"),
    folds: int = 5,
    split: str = "kfold",
    split_by: str | None = None,
    repeats: int = 1,
    known: str | float | Sequence[float] | None = None,
    test: str = "corrected",
    learner: Any = None,
    seed: int = 0,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    **options: Unpack[LearningOptions],
) -> Evaluation:
    """Score methods side by side, and the majority baseline, on the same hidden rows.

    Each fold's labels are hidden in turn; its rows keep their content and their links. With `known` percentages, they
    instead form their own graph, and that share of their labels is revealed. docs/evaluating.md describes the splits.
    """
    from relpipe._evaluation import comparing

    check_known(options, LearningOptions.__annotations__)
    protocol = Protocol(split, split_by, folds, repeats, percentages(known), test)
    scope, settings = pick(Scope, options), pick(Settings, {**options, "learner": learner, "seed": seed})
    entries = comparing.parse_entries(methods, settings)
    _check_rules([entry.method for entry in entries], settings)
    with _notes.recorded([]) as said:
        with opened(source, Reading(schema, ignore, encoding, engine, threads, memory_limit)) as catalog:
            task = Task(catalog, target, scope)
            keep_workspace(workspace, catalog, task)
            evidence = task.evidence_for([entry.method for entry in entries], settings)
            by = None if split_by is None else task.split_values(split_by, ordered=split == "temporal")
        for entry in entries:
            _note_if_idle(evidence, entry.method, entry.settings)
        with reproducibly(), _parallel.limited(catalog.reading.threads):
            evaluation = comparing.cross_validate(task.name, evidence, entries, protocol, seed, by)
    return replace(evaluation, warnings=_notes.warnings_in(said))


def _check_rules(methods: Sequence[str], settings: Settings) -> None:
    if settings.rules is not None and "mln" not in methods:
        raise UsageError("--rules is for the method mln. Add --method mln.")


def _infer(evidence: Evidence, method: str, settings: Settings) -> tuple[Floats, str, list[str]]:
    _note_if_idle(evidence, method, settings)
    with reproducibly(), _notes.working("Learning"):
        fitted = _methods.fit(method, evidence, settings)
        beliefs = fitted.infer(evidence)
    for layer in _methods.layers(fitted):
        for line in getattr(layer, "notes", lambda _: [])(evidence):
            _notes.note(line)
    method = _methods.chosen(fitted) or method
    _notes.note(f"Predicted {counted(len(evidence.hidden), 'row')} from {len(evidence.known):,} known, with {method}.")
    return beliefs, method, describe(fitted)


def _note_if_idle(evidence: Evidence, method: str, settings: Settings) -> None:
    if settings.learner is not None and method in _methods.WITHOUT_LEARNER - {"majority"}:
        _notes.note(f"{method} has no learner, so --learner does not change it.")
    if method == "drn" and not any(relation.direct for relation in evidence.relations):
        _notes.note("No direct link joins the target's rows, so drn gives every row the class priors.")
    if method == "wvrn" and not evidence.relations:
        _notes.note("No path joins the target's rows, so wvrn gives every row the class priors.")
    if method == "ic" and not evidence.features.names:
        _notes.note("The target's rows have no content features, so ic gives every row the class priors.")


def _predictions(keys: pd.DataFrame, classes: "pd.Series[Any]", beliefs: Floats) -> pd.DataFrame:
    columns = [
        *(keys[name] for name in keys.columns),
        classes.iloc[beliefs.argmax(axis=1)].reset_index(drop=True),
        pd.Series(beliefs.max(axis=1)),
        *(pd.Series(column) for column in beliefs.T),
    ]
    names = [*keys.columns, "prediction", "probability", *(f"p_{name}" for name in classes.astype("str"))]
    return pd.DataFrame(dict(zip(_names.distinct(names), columns, strict=True)))
