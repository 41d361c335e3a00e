"""A sentence-embedding model in ONNX format, from a folder or from a model hub."""

import hashlib
import importlib.util
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from relpipe._core import log
from relpipe._core.errors import DataError, UsageError, first_line
from relpipe._core.evidence import Floats
from relpipe._core.names import listed, option, quoted
from relpipe._core.options import FilePath
from relpipe._features.embeddings.graph import OnnxGraph
from relpipe._features.embeddings.pooling import OWN_OUTPUT, POOLINGS, read_pooling
from relpipe._features.embeddings.stores import EXAMPLE, named_file, open_store

_WEIGHTS_FOLDER = "onnx"
_WEIGHTS = (f"{_WEIGHTS_FOLDER}/model_quantized.onnx", f"{_WEIGHTS_FOLDER}/model.onnx")
_TOKENIZER = "tokenizer.json"
_MOST_TOKENS = 256


@dataclass(frozen=True)
class EmbeddingModel:
    """How a model file names an embedding model."""

    name: str  # on the hub, or the folder's path
    checksum: str  # SHA-256 of its ONNX file and then its tokenizer
    external_data: Mapping[str, str] | None  # that of each further file of weights. Format 3 did not record them
    revision: str | None  # the hub's commit
    pooling: str


class Embedder:
    """Turns texts into vectors of unit length, by pooling a model's outputs for their tokens."""

    def __init__(self, name: FilePath, saved: EmbeddingModel | None = None) -> None:
        """Open a model. With `saved`, it has the revision and the pooling of that fit."""
        _check_extra()
        store = open_store(name, saved.revision if saved and saved.name == name else None)
        tokenizer = store.find(_TOKENIZER)
        weights = store.find(*_WEIGHTS) if tokenizer else None
        if tokenizer is None or weights is None:
            raise DataError(
                f"the embedding model {quoted(store.name)} needs {_TOKENIZER}, and {' or '.join(_WEIGHTS)}. "
                f"Name one in ONNX format, such as {EXAMPLE}."
            )
        try:
            graph = OnnxGraph.read(weights)
            checksum = _checksum(weights, tokenizer)
            external_data = {file: _checksum(named_file(store, _WEIGHTS_FOLDER, file)) for file in graph.external_data}
        except (OSError, ValueError) as error:
            raise _cannot_run(store.name, error) from error
        pooling = saved.pooling if saved else read_pooling(store, graph)
        self.model = EmbeddingModel(store.name, checksum, external_data, store.revision, pooling)
        self._weights = weights
        self._vocabulary = tokenizer
        # A model of format 3 learned from a graph that got zeros for its positions, if it asked for any.
        self._gives_positions = saved is None or saved.external_data is not None

    @classmethod
    def of_saved(cls, saved: EmbeddingModel, given: FilePath | None) -> "Embedder":
        """Open the embedding model of a fit, from where it was or from where it is `given` now. Refuse another."""
        if given is None and Path(saved.name).is_absolute() and not Path(saved.name).exists():
            raise DataError(
                f"the model was fitted with the embedding model in {quoted(saved.name)}, which is not there. "
                f"Name a copy of it with {option('embed', 'FOLDER')}."
            )
        embedder = cls(saved.name if given is None else given, saved)
        _check_same(embedder.model, saved)
        return embedder

    @property
    def fingerprint(self) -> str:
        """A digest of all that a text's vector depends on."""
        model = self.model
        parts = [model.checksum, model.external_data, model.pooling, self._gives_positions, _MOST_TOKENS]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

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
            vectors = np.array([self._pooled(text) for text in texts], np.float32)
        except Exception as error:  # neither library has a base class for its errors
            raise _cannot_run(self.model.name, error) from error
        return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))

    def _pooled(self, text: str) -> Floats:
        session, tokenizer = self._opened
        tokens = tokenizer.encode(text)
        given = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask}
        if self._gives_positions:
            given["position_ids"] = range(len(tokens.ids))
        names = [wanted.name for wanted in session.get_inputs()]
        inputs = {name: np.array([given.get(name, tokens.type_ids)], np.int64) for name in names}
        output = session.run([OWN_OUTPUT] if self.model.pooling == OWN_OUTPUT else None, inputs)[0][0]
        return POOLINGS[self.model.pooling](output.reshape(-1, output.shape[-1]))

    @cached_property
    def _opened(self) -> tuple[Any, Any]:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime writes a device id as it loads, before any call
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()  # in case the caller has loaded it already
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4  # texts are shared between threads instead
        tokenizer = Tokenizer.from_file(str(self._vocabulary))
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
        return onnxruntime.InferenceSession(self._weights, options, ["CPUExecutionProvider"]), tokenizer.compile()


def _check_extra() -> None:
    if not all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        raise UsageError(f'{option("embed")} needs the extra "text". In relpipe\'s folder, run: pip install ".[text]"')


def _checksum(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _check_same(today: EmbeddingModel, saved: EmbeddingModel) -> None:
    """Refuse an embedding model whose files are not those of the fit."""
    advice = f"Name that one with {option('embed', 'MODEL')}, or fit again."
    if today.checksum != saved.checksum:
        raise DataError(
            f"the embedding model {quoted(today.name)} has the checksum {today.checksum[:12]}, but the "
            f"fit's, {quoted(saved.name)}, had {saved.checksum[:12]}. {advice}"
        )
    checksums = today.external_data or {}
    if saved.external_data is None:
        if checksums:
            log.warn(
                f"An earlier release saved this model without the checksum of {listed(checksums)}, so other weights "
                f"in {quoted(today.name)} would go unnoticed. Fit it again."
            )
    elif changed := [file for file, checksum in checksums.items() if checksum != saved.external_data.get(file)]:
        raise DataError(
            f"the embedding model {quoted(today.name)} has another checksum for {listed(changed)} than the "
            f"fit's, {quoted(saved.name)}. {advice}"
        )


def _cannot_run(name: str, error: Exception) -> DataError:
    return DataError(
        f"the embedding model {quoted(name)} cannot be run ({first_line(error)}). Copy it again, "
        f"or name a sentence-embedding model such as {EXAMPLE}."
    )
