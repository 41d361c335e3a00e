"""The comparison of a recommender with its rules of thumb, on the same held-out pairs."""

from scipy import special

from relpipe._analysis.evaluation.results import Comparison, Evaluation, MethodScores
from relpipe._core.errors import DataError
from relpipe._methods.ranking.fitting import FittedRanking
from relpipe._validation.expectation import FEWEST_TESTED
from relpipe._validation.pairs.trials import HIDDEN_SHARE


def compare_lists(target: str, fitted: FittedRanking, metric: str) -> Evaluation:
    """Score each method, and test how `auto` differs from each, row by row."""
    chosen = fitted.checked[fitted.choice]
    if chosen.scored < FEWEST_TESTED:
        raise DataError(
            f"only {chosen.scored} held-out rows have a true item, which is too few to score. Add more pairs."
        )
    known = 100.0 if fitted.check.split == "temporal" else 100 * (1 - HIDDEN_SHARE)
    results = [
        MethodScores(
            method=name,
            chosen=fitted.choice if name == "auto" else None,
            known=known,
            accuracy=None,
            macro_f1=None,
            log_loss=None,
            seconds=fitted.seconds,
            roc_auc=None,
            average_precision=None,
            standard_error=lists.standard_error(metric),
            score=lists.score(metric),
        )
        for name, lists in {**fitted.checked, "auto": chosen}.items()
    ]
    comparisons = []
    degrees_of_freedom = chosen.scored - 1
    for name in (name for name in fitted.checked if name != fitted.choice):
        gain, error = chosen.gain_over(fitted.checked[name], metric)
        margin = float(special.stdtrit(degrees_of_freedom, 0.975)) * error
        p_value = float(2 * special.stdtr(degrees_of_freedom, -abs(gain) / error)) if error else None
        comparisons.append(Comparison("auto", name, known, gain, p_value, gain - margin, gain + margin))
    return Evaluation(
        target,
        chosen.scored,
        1,
        None,
        tuple(results),
        tuple(comparisons),
        (),
        fitted.check.split,
        1,
        "paired",
        False,
        metric,
    )
