"""Methods: from Evidence to class probabilities, or numbers, for its hidden rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, cast

from relpipe._core.checks import check_choice
from relpipe._core.errors import UsageError
from relpipe._core.options import MethodOptions
from relpipe._core.registry import Ability, Objective, Registration
from relpipe._learners import LEARNERS, SCIKIT_LEARN, check_learner, learner_name
from relpipe._methods.fitted import Fitted as Fitted

if TYPE_CHECKING:
    from relpipe._core.evidence import Evidence, Floats, Ints
    from relpipe._methods.problems import Problem

_COLLECTIVE: tuple[Ability, ...] = ("content", "links", "learner", "reasons", "saving")

# Each module has `fit(evidence, options)`, which returns a `Fitted`.
METHODS = {
    "auto": Registration("auto", *_COLLECTIVE, "sql", "export", numbers="auto.fit"),
    "majority": Registration("majority", "sql", "reasons", "saving", numbers="numbers.means.fit_constant"),
    "ic": Registration("ic", "content", "learner", "sql", "export", "reasons", "saving", numbers="ic.fit"),
    "drn": Registration("drn", "links", "sql", "reasons", "saving", numbers="numbers.means.fit_drn"),
    "wvrn": Registration("wvrn", "links", "sql", "reasons", "saving", numbers="numbers.means.fit_wvrn"),
    "ica": Registration("ica", *_COLLECTIVE, "aggregate", "sql", "export"),
    "cautious-ica": Registration("cautious_ica", *_COLLECTIVE, "aggregate"),
    "gibbs": Registration("gibbs", *_COLLECTIVE, "aggregate"),
    "rdn": Registration("rdn", *_COLLECTIVE, "aggregate"),
    "mln": Registration("mln", "content", "links", "rules", "reasons", "saving"),
    "lbp": Registration("markov.lbp", *_COLLECTIVE),
    "mean-field": Registration("markov.mean_field", *_COLLECTIVE),
    "stacked": Registration("stacked", *_COLLECTIVE, "sql", numbers="stacked.fit"),
}
_REFUSALS = {
    "reasons": "{} does not say what each feature contributes. To explain, use {}.",
    "saving": "a model with {} cannot be saved, since a model file holds only its schema's parts, and no pickle. "
    "Use {}, or pass the model to predict without saving it.",
}


class MethodSpec(NamedTuple):
    """A method with its options, under the name by which the user asked for it, such as "ic:rpt"."""

    name: str
    method: str
    options: MethodOptions


def parse_methods(names: Sequence[str], options: MethodOptions) -> list[MethodSpec]:
    """Check names of the form METHOD or METHOD:LEARNER, and give each its options."""
    specs = []
    for name in dict.fromkeys(names):
        method, _, learner = name.partition(":")
        check_choice("method", method, METHODS)
        check_learner(learner or None)
        specs.append(MethodSpec(name, method, replace(options, learner=learner or options.learner)))
    return specs


def supports(method: str, ability: Ability, learner: object = None) -> bool:
    """Return whether a method has an ability, and the learner inside it too if one is given."""
    abilities = METHODS[method].abilities
    if learner is not None and "learner" in abilities:
        abilities &= LEARNERS.get(learner_name(learner) or "", SCIKIT_LEARN).abilities
    return ability in abilities


def require(method: str, ability: Ability, learner: object) -> None:
    """Raise a UsageError unless a method and its learner support "reasons" or "saving"."""
    name, refusal = learner_name(learner), _REFUSALS[ability]
    if not supports(method, ability):
        raise UsageError(refusal.format(f"the method {method}", "another method"))
    if not supports(method, ability, learner):
        kind, instead = ("learner", "another") if name in LEARNERS else ("scikit-learn learner", "a built-in learner")
        raise UsageError(refusal.format(f"the {kind} {name}", instead))


def load(method: str, objective: Objective) -> Callable[[Evidence, MethodOptions], Fitted]:
    """Import a method, and return its own `fit`."""
    return cast("Callable[[Evidence, MethodOptions], Fitted]", METHODS[method].load(__name__, objective))


def fit(method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
    """Fit a method on the known rows, inside any class weighting and selection that the options ask for."""
    if options.balance and method != "majority":  # the baseline stays what it is
        from relpipe._methods import reweighting

        return reweighting.fit(method, evidence, options)
    if options.selects and method != "auto":  # auto selects in each trial
        from relpipe._methods import selecting

        return selecting.fit(method, evidence, options)
    from relpipe._core.evidence.population import population_of

    if fitted := population_of(evidence).fit_in_engine(method, options):
        return cast(Fitted, fitted)
    return load(method, evidence.target.objective)(evidence, options)


def problem_of(evidence: Evidence) -> Problem:
    """Return the learning problem that the evidence's target poses."""
    from relpipe._methods.problems import PROBLEMS, Durations

    return Durations() if evidence.clock else PROBLEMS[evidence.target.objective]


def fit_in_full(method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
    """Fit a method as a user gets it. For numbers, that is on a fitting scale and with intervals."""
    from relpipe._methods.combinations import fit_with_combinations

    return fit_with_combinations(problem_of(evidence).fit_in_full, method, evidence, options)


def fit_to_score(method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
    """Fit a method as a user gets it, but without the steps that change no score."""
    from relpipe._methods.combinations import fit_with_combinations

    return fit_with_combinations(problem_of(evidence).fit_to_score, method, evidence, options)


def fit_named(name: str, evidence: Evidence, options: MethodOptions) -> Fitted:
    """Fit a METHOD or METHOD:LEARNER."""
    [spec] = parse_methods([name], options)
    return fit(spec.method, evidence, spec.options)


def infer_rows(fitted: Fitted, evidence: Evidence, rows: Ints) -> Floats:
    """Infer all hidden rows together, and return the predictions of some of them."""
    from relpipe._core.evidence.population import population_of

    return population_of(evidence).predict(fitted, rows)
