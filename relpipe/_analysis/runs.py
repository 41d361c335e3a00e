"""The runs of methods on held-out rows that one command has made, so that none is made twice."""

from collections.abc import Sequence
from typing import NamedTuple

from relpipe._backends.base import Backend
from relpipe._core import log
from relpipe._core.evidence import Evidence
from relpipe._core.options import MethodOptions
from relpipe._methods import Fitted, MethodSpec
from relpipe._methods.validating import Run, own_run, run_methods
from relpipe._validation.folds import folds_to_compare


class _Request(NamedTuple):
    method: str
    options: MethodOptions
    with_links: bool = True


class Runs:
    """Runs methods on a backend's folds when they are first asked for. A diagnosis and a report both draw on these."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._made: list[tuple[_Request, Run]] = []  # no dict, since options may hold a learner that has no hash

    @property
    def evidence(self) -> Evidence:
        return self._backend.evidence

    def add_fit(self, spec: MethodSpec, fitted: Fitted, seconds: float) -> None:
        """Keep what a method predicted for held-out rows during a fit that took so many seconds."""
        if not (run := own_run(fitted, seconds)):
            return
        self._made.append((_Request(spec.method, spec.options), run))
        if fitted.choice == "stacked" and not any(step.reweights for step in fitted.steps):
            self._made.append((_Request("stacked", spec.options), run._replace(choice=None)))

    def of(self, method: str, options: MethodOptions) -> Run:
        """Return one method's run."""
        return self.together([method], options)[0]

    def together(self, methods: Sequence[str], options: MethodOptions) -> list[Run]:
        """Return the runs of several methods. Those that are made together can share a model."""
        missing = [method for method in methods if not self._find(_Request(method, options))]
        if missing:
            with log.working("Validating"):
                made = self._backend.held_out(missing, options)
            self._made += [(_Request(method, options), run) for method, run in made.items()]
        return [run for method in methods if (run := self._find(_Request(method, options)))]

    def without_links(self, method: str, options: MethodOptions) -> Run:
        """Return the run of a method that sees no relation."""
        if not self.evidence.relations:
            return self.of(method, options)
        request = _Request(method, options, with_links=False)
        if run := self._find(request):
            return run
        unlinked = self.evidence.only(paths=())
        with log.working("Validating"):
            run = run_methods([method], unlinked, options, folds_to_compare(unlinked, options.seed))[method]
        self._made.append((request, run))
        return run

    def _find(self, request: _Request) -> Run | None:
        return next((run for made, run in self._made if made == request), None)
