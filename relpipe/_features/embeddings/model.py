"""A sentence-embedding model in ONNX format, from a folder or from a model hub."""

import hashlib
import importlib.util
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from relpipe._core import log
from relpipe._core.errors import DataError, UsageError, first_line
from relpipe._core.evidence import Floats
from relpipe._core.names import option, quoted
from relpipe._core.options import FilePath

_WEIGHTS, _TOKENIZER = ("onnx/model_quantized.onnx", "onnx/model.onnx"), "tokenizer.json"
_EXAMPLE = "Xenova/all-MiniLM-L6-v2"
_MOST_TOKENS = 256


@dataclass(frozen=True)
class EmbeddingModel:
    """How a model file names an embedding model."""

    name: str  # on the hub, or the folder's path
    checksum: str  # SHA-256 of its weights and then its tokenizer


class Embedder:
    """Turns texts into vectors of unit length: the mean of a model's outputs for their tokens."""

    def __init__(self, name: FilePath) -> None:
        _check_extra()
        folder = Path(name).expanduser()
        is_on_hub = not folder.exists() and isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)
        self._weights, self._vocabulary = _downloaded(str(name)) if is_on_hub else _in_folder(folder)
        checksum = hashlib.sha256()
        for path in (self._weights, self._vocabulary):
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: checksum)
        self.model = EmbeddingModel(str(name) if is_on_hub else str(folder.resolve()), checksum.hexdigest())

    @classmethod
    def of_saved(cls, saved: EmbeddingModel, given: FilePath | None) -> "Embedder":
        """Open the embedding model of a fit, from where it was or from where it is `given` now. Refuse another."""
        if given is None and Path(saved.name).is_absolute() and not Path(saved.name).exists():
            raise DataError(
                f"the model was fitted with the embedding model in {quoted(saved.name)}, which is not there. "
                f"Name a copy of it with {option('embed', 'FOLDER')}."
            )
        found = cls(saved.name if given is None else given)
        if found.model.checksum != saved.checksum:
            raise DataError(
                f"the embedding model {quoted(found.model.name)} has the checksum {found.model.checksum[:12]}, but the "
                f"fit's, {quoted(saved.name)}, had {saved.checksum[:12]}. Name that one with "
                f"{option('embed', 'MODEL')}, or fit again."
            )
        return found

    @cached_property
    def length(self) -> int:
        """The number of numbers in a vector."""
        return int(self.embed(["a"]).shape[1])

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return a vector for each text.

        A quantized model scales its numbers by all that it is given at once, so each text goes through it alone.
        Otherwise a row's prediction would depend on the other rows.
        """
        try:
            session, tokenizer = self._opened
            wanted, vectors = [it.name for it in session.get_inputs()], []
            for tokens in map(tokenizer.encode, texts):
                given = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask}
                inputs = {it: np.array([given.get(it, tokens.type_ids)], np.int64) for it in wanted}
                output = session.run(None, inputs)[0][0]
                vectors.append(output.reshape(-1, output.shape[-1]).mean(axis=0))
        except Exception as error:  # neither library has a base class for its errors
            raise DataError(
                f"the embedding model {quoted(self.model.name)} cannot be run ({first_line(error)}). Copy it again, "
                f"or name a sentence-embedding model such as {_EXAMPLE}."
            ) from error
        found = np.array(vectors, np.float32)
        return np.asarray(found / np.maximum(np.linalg.norm(found, axis=1, keepdims=True), 1e-12))

    @cached_property
    def _opened(self) -> tuple[Any, Any]:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4  # texts are shared between threads instead
        tokenizer = Tokenizer.from_file(str(self._vocabulary))
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
        return onnxruntime.InferenceSession(self._weights, options, ["CPUExecutionProvider"]), tokenizer.compile()


def _check_extra() -> None:
    if not all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        raise UsageError(f'{option("embed")} needs the extra "text". In relpipe\'s folder, run: pip install ".[text]"')


def _in_folder(folder: Path) -> tuple[Path, Path]:
    if not folder.is_dir():
        raise UsageError(
            f"{option('embed')}: {quoted(folder)} is neither a folder nor a name on the model hub, such as {_EXAMPLE}."
        )
    weights = next((folder / it for it in _WEIGHTS if (folder / it).is_file()), None)
    if weights is None or not (folder / _TOKENIZER).is_file():
        raise _lacks_files(str(folder))
    return weights, folder / _TOKENIZER


def _lacks_files(name: str) -> DataError:
    return DataError(
        f"the embedding model {quoted(name)} needs {_TOKENIZER}, and {' or '.join(_WEIGHTS)}. "
        f"Name one in ONNX format, such as {_EXAMPLE}."
    )


def _downloaded(name: str) -> tuple[Path, Path]:
    """Return a model's files from the hub's cache. The network is used only if they are not there yet."""
    import huggingface_hub as hub
    from huggingface_hub import errors

    def cached(file: str) -> Path | None:
        found = hub.try_to_load_from_cache(name, file)
        return Path(found) if isinstance(found, str) else None

    def fetched(file: str) -> Path | None:
        try:
            return Path(hub.hf_hub_download(name, file))
        except errors.RemoteEntryNotFoundError:
            return None

    weights, tokenizer = next(filter(None, map(cached, _WEIGHTS)), None), cached(_TOKENIZER)
    if not (weights and tokenizer):
        try:
            with log.working(f"Downloading {name}"), _quiet(hub):
                weights = next(filter(None, map(fetched, _WEIGHTS)), None)
                tokenizer = weights and fetched(_TOKENIZER)
        except Exception as error:  # of the hub, of its HTTP client, or of the disk
            raise DataError(
                f"cannot download the embedding model {quoted(name)} ({first_line(error)}). Check the name and the "
                f"network, or copy the model to a folder and name that with {option('embed', 'FOLDER')}."
            ) from error
    if not (weights and tokenizer):
        raise _lacks_files(name)
    return weights, tokenizer


@contextmanager
def _quiet(hub: Any) -> Iterator[None]:
    """Keep the hub's own bars and log lines off the terminal."""
    level, had_bars = hub.logging.get_verbosity(), not hub.utils.are_progress_bars_disabled()
    hub.logging.set_verbosity_error()
    hub.utils.disable_progress_bars()
    try:
        yield
    finally:
        hub.logging.set_verbosity(level)
        if had_bars:
            hub.utils.enable_progress_bars()
