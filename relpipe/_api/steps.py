"""The steps of the main job, which `classify` takes at once and `fit` and `predict` apart."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from relpipe import _methods
from relpipe._api.calls import single_threaded_blas
from relpipe._backends.sql.predictions import result_names
from relpipe._core import log
from relpipe._core.errors import UsageError
from relpipe._core.evidence import Evidence, Features, Floats, Ints, RelationKind
from relpipe._core.names import counted, quoted
from relpipe._core.options import LearningKeywords, MethodOptions, TaskOptions, check_choice, check_known, pick
from relpipe._graph.dataset import Dataset
from relpipe._learners import check_learner
from relpipe._learners.base import describe


def checked(method: str, learner: Any, seed: int, options: Mapping[str, Any]) -> tuple[TaskOptions, MethodOptions]:
    check_known(options, LearningKeywords.__annotations__)
    check_choice("method", method, _methods.METHODS)
    check_learner(learner)
    task_options, method_options = (
        pick(TaskOptions, options),
        pick(MethodOptions, {**options, "learner": learner, "seed": seed}),
    )
    check_rules([method], method_options)
    return task_options, method_options


def check_rules(methods: Sequence[str], method_options: MethodOptions) -> None:
    if method_options.rules is not None and "mln" not in methods:
        raise UsageError("--rules is for the method mln. Add --method mln.")


def is_foreign(method: str, learner: Any) -> bool:
    return not (learner is None or isinstance(learner, str) or method in _methods.WITHOUT_LEARNER)


def unexplainable() -> UsageError:
    return UsageError(
        "a scikit-learn learner does not say what each feature contributes. To explain, use a built-in one."
    )


def note_if_idle(features: Features, kinds: Sequence[RelationKind], method: str, method_options: MethodOptions) -> None:
    if method_options.learner is not None and method in _methods.WITHOUT_LEARNER - {"majority"}:
        log.note(f"{method} has no learner, so --learner does not change it.")
    if method == "drn" and not any(each.direct for each in kinds):
        log.note("No direct link joins the target's rows, so drn gives every row the class priors.")
    if method == "wvrn" and not kinds:
        log.note("No path joins the target's rows, so wvrn gives every row the class priors.")
    if method == "ic" and not features.names:
        log.note("The target's rows have no content features, so ic gives every row the class priors.")


def learn(evidence: Evidence, method: str, method_options: MethodOptions) -> _methods.Fitted:
    note_if_idle(evidence.features, evidence.kinds, method, method_options)
    with single_threaded_blas(), log.working("Learning"):
        fitted = _methods.fit(method, evidence, method_options)
    note_choices(fitted, evidence)
    return fitted


def note_choices(fitted: _methods.Fitted, evidence: Evidence) -> None:
    for layer in _methods.layers(fitted):
        for line in getattr(layer, "notes", lambda _: [])(evidence):
            log.note(line)


def note_predicted(rows: int, known: int, method: str) -> None:
    log.note(f"Predicted {counted(rows, 'row')} from {known:,} known, with {method}.")


class Unlabeled:
    """The rows to predict. It keeps nothing of the task's engine, whose memory can go before the learning starts."""

    def __init__(self, dataset: Dataset, *, empty: bool = False) -> None:
        """If `empty`, it gives only the columns of a result."""
        plan = dataset.plan
        self._name, self._classes = dataset.name, plan.target.classes
        self._table, self._direct = plan.target.table.name, plan.paths.direct
        self.keys = dataset.hidden_keys(empty=empty)
        self._places: Ints | None = dataset.unlabeled() if plan.target.given and not empty else None

    def nothing(self, method: str, *, explain: bool) -> pd.DataFrame:
        log.warn(
            f"Nothing to predict: no value of {quoted(self._name)} is missing. `relpipe evaluate` scores methods on it."
        )
        return self.frame(np.zeros((0, len(self._classes))), [] if explain else None, method, [])

    def predicted(self, fitted: _methods.Fitted, evidence: Evidence, method: str, *, explain: bool) -> pd.DataFrame:
        wanted = slice(None) if self._places is None else np.searchsorted(evidence.hidden, self._places)
        with single_threaded_blas(), log.working("Predicting"):
            beliefs, reasons = fitted.infer(evidence), None
            if explain:
                from relpipe._analysis import reasons as why

                wording = why.Wording(self._table, self._direct)
                reasons = np.array(why.reasons(fitted, evidence, beliefs, wording), object)[wanted].tolist()
        method = _methods.chosen(fitted) or method
        note_predicted(len(self.keys), len(evidence.known), method)
        return self.frame(beliefs[wanted], reasons, method, describe(fitted))

    def frame(self, beliefs: Floats, reasons: list[str] | None, method: str, model: list[str]) -> pd.DataFrame:
        extra = {} if reasons is None else {"reasons": pd.Series(reasons, dtype="str")}
        columns = [
            *(values for _, values in self.keys.items()),
            self._classes["value"].iloc[beliefs.argmax(axis=1)].reset_index(drop=True),
            *map(pd.Series, [beliefs.max(axis=1), *beliefs.T]),
            *extra.values(),
        ]
        frame = pd.DataFrame(
            dict(zip(result_names(list(self.keys.columns), self._classes, *extra), columns, strict=True))
        )
        frame.attrs.update(method=method, model=model)
        return frame
