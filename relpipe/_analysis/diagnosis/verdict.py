"""The verdict that follows from a measured gain, and the sentence that gives it."""

from typing import NamedTuple

from relpipe._analysis.diagnosis.gain import WORTHWHILE
from relpipe._analysis.diagnosis.results import Gain, RankingGain
from relpipe._targets.metrics import METRICS
from relpipe._validation.comparison import LIKELY, ScoreGain

_OTHER_TABLES = "This says nothing against the other tables: their columns are used either way."


class Verdict(NamedTuple):
    """Whether the labels of linked rows help."""

    helps: bool
    summary: str

    @property
    def name(self) -> str:
        return "collective" if self.helps else "independent"

    def about(self, *, other_tables: bool) -> "Verdict":
        """Add that other tables are still used, if the task has any and the verdict could be read against them."""
        return self._replace(summary=f"{self.summary} {_OTHER_TABLES}") if other_tables and not self.helps else self


NO_PATHS = Verdict(False, "Links cannot help through neighbors' labels: no path joins the target's rows.")


def judge(
    gain: Gain, ranking: RankingGain | None, metric: str, *, rule_expects_gain: bool, through_attributes: bool = False
) -> Verdict:
    """Return the verdict on a gain. If there is none, the paper's rule decides."""
    if gain.estimate is None or gain.low is None or gain.high is None:
        answer = "links may help" if rule_expects_gain else "the labels of linked rows are unlikely to help"
        return Verdict(
            rule_expects_gain, f"Too few labels are known to measure a gain; by the paper's rule alone, {answer}."
        )
    measured = ScoreGain(gain.estimate, gain.low, gain.high, gain.independent or 0.0, gain.collective or 0.0)
    helps, is_sure = _decide(measured, ranking)
    probably = "" if is_sure else "probably "
    if helps:
        answer = f"Links {probably}help"
    elif measured.high < -WORTHWHILE / 2:
        answer = "The labels of linked rows mislead here"
    else:
        answer = f"The labels of linked rows {probably}add too little to matter"
    if through_attributes:
        answer += " through the neighbors' attributes"
    figures = f"with {gain.known:g}% of the labels known, {METRICS[metric].words} goes from {_change(measured, metric)}"
    if ranking:
        figures += f", and ROC AUC for the rare rows from {ranking.independent:.3f} to {ranking.collective:.3f}"
    if helps != rule_expects_gain:
        figures += f", although the paper's rule expects {'a' if rule_expects_gain else 'no clear'} gain here"
    return Verdict(helps, f"{answer}: {figures}.")


def _decide(gain: ScoreGain, ranking: RankingGain | None) -> tuple[bool, bool]:
    """Return whether links help, and whether the intervals leave no doubt of that answer."""
    if ranking and ranking.low > 0 and ranking.collective - ranking.independent >= WORTHWHILE:
        return True, True
    if round(gain.estimate, 3) >= max(WORTHWHILE, LIKELY * gain.standard_error):
        return True, gain.low > 0
    highest = max(gain.high, ranking.high) if ranking else gain.high
    return False, highest < 2 * WORTHWHILE


def _change(gain: ScoreGain, metric: str) -> str:
    if metric == "accuracy":
        interval = f"95% interval {100 * gain.low:+z.1f} to {100 * gain.high:+z.1f}"
        return f"{gain.before:.1%} to {gain.after:.1%} ({100 * gain.estimate:+z.1f} points, {interval})"
    interval = f"95% interval {gain.low:+z.3f} to {gain.high:+z.3f}"
    return f"{gain.before:z.3f} to {gain.after:z.3f} (a gain of {gain.estimate:+z.3f}, {interval})"
