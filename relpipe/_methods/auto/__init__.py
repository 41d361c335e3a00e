"""Choosing a method by validation inside the known rows.

`candidates` lists what may be chosen, a `Runner` of `trials` validates those, and `choice` picks the winner.
"""

from dataclasses import dataclass, field

from relpipe._core.evidence import Evidence, Floats
from relpipe._core.names import in_figures
from relpipe._core.options import MethodOptions
from relpipe._methods.auto.candidates import candidates_for
from relpipe._methods.auto.choice import choose, deciding_metric
from relpipe._methods.auto.trials import PythonRunner, Runner
from relpipe._methods.fitted import Step
from relpipe._methods.reweighting import Reweighted
from relpipe._targets.metrics import titled
from relpipe._validation.validated import Validated

_IN_UNIT = ("rmse", "mae")  # the metrics that can be of any size


@dataclass(frozen=True)
class Chosen(Step):
    """The method that `auto` chose, fitted on all known rows."""

    chosen: str
    scores: dict[str, float]  # of each candidate
    metric: str = "accuracy"
    validated: Validated | None = field(default=None, repr=False)  # a model file does not keep it

    def infer(self, evidence: Evidence) -> Floats:
        return self.fitted.infer(evidence)

    @property
    def choice(self) -> str:
        return self.chosen

    def notes(self, evidence: Evidence) -> list[str]:
        """Say what was chosen, and why."""
        if not self.scores:
            return [f"auto chose {self.chosen}. Too few labels are known to compare methods."]
        scores = ", ".join(
            f"{name} {in_figures(score) if self.metric in _IN_UNIT else format(score, 'z.3f')}"
            for name, score in self.scores.items()
        )
        return [f"auto chose {self.chosen}. {titled(self.metric)} on held-out known rows: {scores}."]


def fit(evidence: Evidence, options: MethodOptions) -> Chosen:
    """Validate the methods that apply to this evidence, and return the best one."""
    if options.features == "auto":
        from relpipe._methods.selecting import resolve_feature_count

        options = resolve_feature_count("auto", evidence, options)
    return fit_with(PythonRunner(evidence, options), evidence, options)


def fit_with(runner: Runner, evidence: Evidence, options: MethodOptions) -> Chosen:
    """Return the best of the methods that apply to this evidence and that a runner can run."""
    candidates = candidates_for(evidence, options, runner.methods)
    trials = runner.validate(candidates)
    metric = deciding_metric(evidence, options.metric)
    in_unit = {name: options.in_unit(run) if options.in_unit else run for name, run in trials.held_out.items()}
    winner = choose(evidence, metric, candidates, trials._replace(held_out=in_unit))
    if options.in_unit and winner.validated:
        winner = winner._replace(validated=trials.held_out[winner.name])
    fitted = trials.fitted.get(winner.name) or runner.fit(winner.name)
    if winner.adjustment:
        fitted = Reweighted(fitted, *winner.adjustment)
    return Chosen(fitted, winner.name, winner.scores, metric, winner.validated)
