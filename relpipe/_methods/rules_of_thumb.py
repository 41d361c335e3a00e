"""Rules of thumb: repeating the last outcome, a recent mean, or the same window a season before.

They are validated beside `auto`'s other candidates, and win where they are better.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relpipe._core.evidence import Evidence, Features, Floats, Ints
from relpipe._core.evidence.population import population_of
from relpipe._core.options import MethodOptions
from relpipe._methods import survival
from relpipe._methods.auto import Chosen
from relpipe._methods.fitted import Fitted
from relpipe._targets.metrics import METRICS
from relpipe._validation.comparison import LIKELY, SURE, score_gain
from relpipe._validation.expectation import Naive
from relpipe._validation.validated import Validated, score

NAIVE = "naive"  # what `auto` is said to have chosen
_LEAD = 1e-6  # of the class that a rule repeats, over any other
_TIE = 0.001  # of a score. A rule that is ahead by less is not worth its blindness to outliers


@dataclass(frozen=True)
class RepeatedNumber(Fitted):
    """Predicts the first of some features that is not blank."""

    name: str
    columns: Ints  # among the numbers
    constant: float  # where all are blank
    reads_labels = False

    def infer(self, evidence: Evidence) -> Floats:
        population = population_of(evidence)
        return population.for_hidden(self.predict, population.features)

    def predict(self, features: Features) -> Floats:
        predictions = np.full(len(features), self.constant)
        for values in features.numbers[:, self.columns[::-1]].T:
            predictions = np.where(np.isnan(values), predictions, values)
        return predictions[:, None]


@dataclass(frozen=True)
class RepeatedClass(Fitted):
    """Predicts the class that a row had before, as likely as that came true in the known rows."""

    name: str
    columns: Ints  # among the indicators, one for each earlier class
    probabilities: Floats  # given each of those, and last given none
    reads_labels = False

    def infer(self, evidence: Evidence) -> Floats:
        population = population_of(evidence)
        return population.for_hidden(self.predict, population.features)

    def predict(self, features: Features) -> Floats:
        return np.asarray(self.probabilities[_cases(features, self.columns)])


class _Trial(NamedTuple):
    rule: RepeatedNumber | RepeatedClass
    held_out: Validated
    score: float


def best_rule(evidence: Evidence, options: MethodOptions, held_out: Validated) -> Naive | None:
    """Return the rule that scores best on some held-out rows."""
    if evidence.clock and held_out.folds:
        by_wait = held_out.predicting(survival.replayed("majority", evidence, held_out.folds, options))
        return Naive("the wait so far alone", score(evidence.target, options.metric, by_wait))
    best = _best(evidence, options, held_out)
    return Naive(best.rule.name, best.score) if best else None


def better_rule(evidence: Evidence, options: MethodOptions, held_out: Validated) -> Chosen | None:
    """Return the best rule as `auto`'s choice, if it is likely to beat a method that predicted this."""
    best = _best(evidence, options, held_out)
    own_score = score(evidence.target, options.metric, held_out) if best else np.nan
    if not best or not METRICS[options.metric].gain(best.score, own_score) > _TIE * abs(own_score):
        return None
    gain = score_gain(evidence.target, options.metric, held_out, best.held_out)
    if not gain or gain.estimate <= LIKELY * gain.standard_error:
        return None
    # All rows of a period can be lucky together.
    periods = (held_out.periods == period for period in np.unique(held_out.periods))
    scores = (
        [score(evidence.target, options.metric, run, rows) for run in (best.held_out, held_out)] for rows in periods
    )
    is_clear = gain.estimate > SURE * gain.standard_error
    if not is_clear and any(METRICS[options.metric].gain(*pair) < 0 for pair in scores):
        return None
    return Chosen(
        best.rule, NAIVE, {"the best model": own_score, best.rule.name: best.score}, options.metric, best.held_out
    )


def _best(evidence: Evidence, options: MethodOptions, held_out: Validated) -> _Trial | None:
    if not options.series or not len(held_out.truth):
        return None
    features = evidence.features.take(held_out.rows)
    trials = []
    for rule in _rules(evidence, options):
        run = held_out.predicting(rule.predict(features))
        trials.append(_Trial(rule, run, score(evidence.target, options.metric, run)))
    scored = [trial for trial in trials if not np.isnan(trial.score)]
    return max(scored, key=lambda trial: METRICS[options.metric].gain(trial.score, 0), default=None)


def _rules(evidence: Evidence, options: MethodOptions) -> Iterator[RepeatedNumber | RepeatedClass]:
    assert options.series
    features = evidence.features
    numbers = {feature.name: column for column, feature in enumerate(features.number_names)}
    recent = [numbers[name] for name in options.series.rules.values() if name in numbers]
    for name, column in options.series.rules.items():
        if evidence.target.is_continuous and column in numbers:
            known = evidence.truth[evidence.known]
            constant, _ = evidence.target.best_constant(options.metric, known, np.ones(len(known)))
            yield RepeatedNumber(name, np.array([numbers[column], *recent]), float(constant[0]))
        elif not evidence.target.is_continuous:
            indicators = features.indicator_names
            columns = [
                at
                for at, feature in enumerate(indicators)
                if feature.attribute == column and feature.category in evidence.classes
            ]
            if columns:
                yield _repeated_class(name, np.array(columns), evidence)


def _repeated_class(name: str, columns: Ints, evidence: Evidence) -> RepeatedClass:
    known = evidence.known
    counts = np.tile(evidence.prior + _LEAD, (len(columns) + 1, 1))
    np.add.at(counts, (_cases(evidence.features, columns)[known], evidence.labels[known]), 1)
    for case, column in enumerate(columns):
        repeated = evidence.classes.index(str(evidence.features.indicator_names[column].category))
        counts[case, repeated] = (1 + _LEAD) * counts[case].max()
    return RepeatedClass(name, columns, counts / counts.sum(axis=1, keepdims=True))


def _cases(features: Features, columns: Ints) -> Ints:
    """Return which of some indicators each row has, or -1 for none."""
    return np.asarray(features.indicators[:, columns].sign() @ np.arange(1, len(columns) + 1)).astype(int) - 1
