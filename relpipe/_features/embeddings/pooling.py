"""How a model's outputs for a text's tokens become one vector, as its files for Sentence Transformers state it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from relpipe._core import log
from relpipe._core.errors import DataError, first_line
from relpipe._core.evidence import Floats
from relpipe._core.names import listed, quoted
from relpipe._features.embeddings.graph import OnnxGraph
from relpipe._features.embeddings.stores import DownloadError, ModelStore, named_file

OWN_OUTPUT = "sentence_embedding"  # of a graph that pools for itself. It is the name of that pooling too
# Each takes an array of shape (tokens, numbers). No text is padded, so every token counts.
POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "max": lambda tokens: tokens.max(axis=0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
    OWN_OUTPUT: lambda tokens: tokens[0],
}
_MODULES = "modules.json"
_USUAL_SETTINGS = "1_Pooling/config.json"
_FLAG = "pooling_mode_"
_MODES_OF_FLAGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
_FOLLOWED_MODULES = ("Transformer", "Pooling", "Normalize")  # every vector gets unit length in any case


class _CannotFollow(Exception):
    """The model states a step that is not implemented here. The message names it."""


def read_pooling(store: ModelStore, graph: OnnxGraph) -> str:
    """Return the model's pooling, as a key of `POOLINGS`. Refuse one that cannot be followed."""
    has_own_output = OWN_OUTPUT in graph.outputs
    try:
        if settings := _settings_file(store):
            return _mode(_json(settings))
    except _CannotFollow as step:
        if not has_own_output:
            raise DataError(
                f"the embedding model {quoted(store.name)} uses {step}, which relpipe cannot follow. Name a model "
                "that only pools by its first token, its last, the mean or the maximum."
            ) from step
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(
            f"the embedding model {quoted(store.name)} has a damaged {_MODULES} or config.json of its pooling "
            f"({first_line(error)}). Copy it again."
        ) from error
    return OWN_OUTPUT if has_own_output else "mean"


def _settings_file(store: ModelStore) -> Path | None:
    """Return the file that states the pooling, or None if the model has none."""
    try:
        listing = store.find(_MODULES)
        if listing is None:
            return store.find(_USUAL_SETTINGS)
    except DownloadError:
        if store.has_downloaded:
            raise
        log.warn(  # a model that is in the cache works without a network
            f"The hub cannot be reached to learn whether {quoted(store.name)} states a pooling, so it is taken to "
            "state none. Run this once with a network to be sure."
        )
        return None
    folders = []
    for module in _json(listing):
        package, _, kind = module["type"].rpartition(".")
        if package.partition(".")[0] != "sentence_transformers" or kind not in _FOLLOWED_MODULES:
            raise _CannotFollow(f"the module {quoted(module['type'])}")
        if kind == "Pooling":
            folders.append(module["path"])
    if len(folders) > 1:
        raise _CannotFollow(f"the several poolings {listed(folders)}")
    return named_file(store, "", f"{folders[0] or '.'}/config.json") if folders else None


def _mode(settings: dict[str, Any]) -> str:
    """Return the one mode of a pooling's settings, which name it or have a flag for each."""
    flags = [name.removeprefix(_FLAG) for name, is_set in settings.items() if name.startswith(_FLAG) and is_set]
    named = settings.get("pooling_mode")
    modes = [named] if isinstance(named, str) else named or [_MODES_OF_FLAGS.get(flag, flag) for flag in flags]
    if not modes:
        raise ValueError("it sets no mode")
    if len(modes) > 1 or modes[0] not in POOLINGS or modes[0] == OWN_OUTPUT:
        raise _CannotFollow(f"the pooling {listed(modes)}")
    return str(modes[0])


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())
