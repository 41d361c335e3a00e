"""The methods that `auto` may choose, and when each is worth a trial."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from relpipe import _methods
from relpipe._core.evidence import Evidence
from relpipe._core.options import MethodOptions
from relpipe._methods import ic


class _Situation(NamedTuple):
    evidence: Evidence
    options: MethodOptions
    available: Collection[str]  # the candidates that can be run at all


def _always(situation: _Situation) -> bool:
    return True


def _ic_applies(situation: _Situation) -> bool:
    """`ic` needs content, unless it must stand in for `majority`. A stack's learner of history replaces it."""
    evidence, options, available = situation
    if not evidence.features.names:
        return "majority" not in available
    is_replaced = "stacked" in available and ic.learns_from_history(evidence, options) and not options.selects
    return not is_replaced


def _boosted_ic_applies(situation: _Situation) -> bool:
    """A stack's trees for a rare class replace it."""
    evidence, options, available = situation
    is_replaced = "stacked" in available and ic.tries_trees_for_rare_class(evidence, options)
    return ic.tries_boosted_trees(evidence, options) and not is_replaced


def _drn_applies(situation: _Situation) -> bool:
    return any(relation.direct for relation in situation.evidence.relations)


def _wvrn_applies(situation: _Situation) -> bool:
    """`wvrn` needs links, and a stack replaces it."""
    return bool(situation.evidence.relations) and "stacked" not in situation.available


def _ica_applies(situation: _Situation) -> bool:
    """`ica` needs links. A stack replaces it, unless the user has set options that only `ica` reads."""
    evidence, options, available = situation
    has_own_options = bool(options.aggregate or options.iterations or options.hops > 1)
    return bool(evidence.relations) and (has_own_options or "stacked" not in available)


def _stacked_applies(situation: _Situation) -> bool:
    evidence = situation.evidence
    return bool(evidence.features.names or evidence.features.texts or evidence.relations)


# Each is a METHOD or METHOD:LEARNER. The simplest come first.
CANDIDATES: dict[str, Callable[[_Situation], bool]] = {
    "majority": _always,
    "ic": _ic_applies,
    "ic:boosted": _boosted_ic_applies,
    "drn": _drn_applies,
    "wvrn": _wvrn_applies,
    "ica": _ica_applies,
    "stacked": _stacked_applies,
}


def candidates_for(evidence: Evidence, options: MethodOptions, available: Collection[str]) -> list[str]:
    """Return those of the `available` candidates that suit the target and have something to go by."""
    situation = _Situation(evidence, options, available)
    candidates = []
    for name, applies in CANDIDATES.items():
        method, _, _ = name.partition(":")
        if name in available and _methods.supports(method, evidence.target.objective) and applies(situation):
            candidates.append(name)
    return candidates
