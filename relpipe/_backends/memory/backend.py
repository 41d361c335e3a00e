"""The backend over Evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from relpipe import _methods
from relpipe._backends.base import Coverage, Explain, Job, Validation, make_planner
from relpipe._backends.memory import validation
from relpipe._backends.replays import replayed_validation
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, Ints, Links, Relation, RelationKind
from relpipe._core.options import EvaluationOptions, MethodOptions
from relpipe._graph.dataset import Dataset
from relpipe._graph.matrices import size_of
from relpipe._learners import needs_objects
from relpipe._methods import validating
from relpipe._predictions.inferred import InferredInMemory
from relpipe._validation.folds import FOLDS, folds_to_compare, random_folds
from relpipe._validation.planning.planner import Planner


def open_in_memory(dataset: Dataset, job: Job) -> "MemoryBackend":
    """Fetch all that a job needs, so that the engine can be closed before the learning starts."""
    limit = job.options.source.memory_limit
    size = size_of(dataset.evidence)
    if limit and size > limit:
        log.warn(
            f"Features and links take {size / 1e6:,.0f} MB in memory, past --memory-limit, which bounds only the "
            "SQL. Use --ignore or --max-features to take fewer."
        )
    needs_rules = any(_methods.supports(spec.method, "rules") for spec in job.methods)
    evidence = dataset.grounded(job.options.learning) if needs_rules or dataset.rules else dataset.evidence
    learners = [job.options.learning.learner, *(spec.options.learner for spec in job.methods)]
    if not job.fitted and any(map(needs_objects, learners)):
        evidence = dataset.with_objects(evidence)
    # A fit predicts too for a workspace, and in a task with time to compare that with its backtest.
    fit_predicts = bool(dataset.plan.timing.dates or job.options.outputs.workspace)
    predicts = job.goal in ("predictions", "report") or (job.goal == "model" and fit_predicts)
    backend = MemoryBackend(evidence, dataset.hidden_keys() if predicts else None, offsets=dataset.offsets())
    if job.fitted:
        job.when_fetched()
        return backend
    backend = replace(backend, planner=make_planner(dataset, job, dataset.views["_index"]))
    job.when_fetched()  # the planning copies features, which needs the memory that the engine holds
    needs_holdout = job.options.evaluation.by_table or bool(job.options.outputs.flag or evidence.clock)
    plans = job.goal not in ("scores", "audit") or needs_holdout  # those make their own splits
    return backend.labeled(evidence.labels, evidence.values, plans=plans) if len(evidence.known) else backend


@dataclass(frozen=True)
class MemoryBackend:
    """The `Backend` that holds everything. It never runs SQL."""

    whole: Evidence  # which predictions are made from
    keys: pd.DataFrame | None = None  # of the rows to predict, indexed by position
    planner: Planner = field(default_factory=lambda: Planner(EvaluationOptions("kfold")))
    training: Evidence | None = None  # the same, with a holdout and with the blanks of the rows to predict
    offsets: Floats | None = None  # that the output adds to what is predicted for each row
    name = "memory"
    uses_engine = False

    def labeled(self, labels: Ints, values: Floats | None, *, plans: bool = True) -> "MemoryBackend":
        """Return the backend for these labels, having worked out how the rows without one differ from the others."""
        whole = replace(self.whole, labels=labels, values=values)
        blanks, planner = self.planner.find_blanks(whole, whole.hidden)
        training = planner.with_holdout(blanks.training, whole.hidden) if plans else blanks.training
        return replace(self, whole=blanks.whole, planner=planner, training=training)

    @property
    def evidence(self) -> Evidence:
        return self.training or self.whole

    @property
    def kinds(self) -> Sequence[RelationKind]:
        return self.whole.kinds

    @property
    def known(self) -> int:
        return len(self.whole.known)

    @property
    def positions(self) -> Ints:
        return np.arange(len(self.whole.labels))

    def fit(self, method: str, options: MethodOptions) -> _methods.Fitted:
        return _methods.fit_in_full(method, self.evidence, options)

    def held_out(self, names: Sequence[str], options: MethodOptions) -> dict[str, validating.Run]:
        # A report compares methods however few the labels are.
        folds = folds_to_compare(self.evidence, options.seed) or random_folds(self.evidence, FOLDS, options.seed)
        return validating.run_methods(names, self.evidence, options, folds)

    def predict(self, fitted: _methods.Fitted, explain: Explain | None) -> InferredInMemory:
        assert self.keys is not None
        inferred = fitted.infer(self.whole)
        # A row of a class that a saved model never saw is hidden too, but is not one to predict.
        wanted = np.searchsorted(self.whole.hidden, self.keys.index)
        reasons = np.array(explain(self.whole, inferred), object)[wanted].tolist() if explain else None
        return InferredInMemory(self.keys, self.for_output(inferred[wanted], self.whole.hidden[wanted]), reasons)

    def for_output(self, values: Floats, rows: Ints) -> Floats:
        """Add some rows' offsets to their (rows, columns) values."""
        return values if self.offsets is None else values + self.offsets[rows, None]

    def validate(self, options: EvaluationOptions, learning: MethodOptions) -> Validation:
        if self.evidence.clock:
            return replayed_validation(self.evidence, learning)
        return validation.cross_validation(self.evidence, replace(self.planner, options=options))

    def coverage(self) -> dict[str, Coverage]:
        coverage = {}
        for relation in self._direct_paths:
            degrees = np.diff(relation.matrix.indptr)
            is_partition = not isinstance(relation, Links) and degrees.max() == 1
            coverage[relation.name] = Coverage(is_partition, float(np.mean(degrees > 0)))
        return coverage

    def linkage(self) -> float:
        """Return Dhurandhar and Dobra's (N - k) / (N - 1), for N rows in k connected components."""
        if not self._direct_paths:
            return 0.0
        rows = len(self.evidence.labels)
        listed = (path.matrix for path in self._direct_paths if isinstance(path, Links))
        links = sum(listed, sparse.csr_array((rows, rows)))
        groups = [path.matrix for path in self._direct_paths if not isinstance(path, Links)]
        graph = sparse.hstack([links, *groups], format="csr")  # each group is one more node, after the rows
        graph.resize((graph.shape[1], graph.shape[1]))
        _, component_of_node = connected_components(graph, directed=False)
        return (rows - len(np.unique(component_of_node[:rows]))) / (rows - 1)

    @property
    def _direct_paths(self) -> list[Relation]:
        pairs = zip(self.whole.relations, self.kinds, strict=True)
        return [relation for relation, kind in pairs if kind.direct and kind.is_path]
