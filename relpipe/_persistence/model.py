"""What `relpipe.fit` returns, and its file: a zip archive of model.json and arrays in NumPy's .npy format."""

from __future__ import annotations

import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from relpipe._analysis.drift import DataProfile
from relpipe._core.errors import DataError, RelpipeError, first_line
from relpipe._core.files import atomic_file
from relpipe._core.names import listed, quoted
from relpipe._core.options import FilePath
from relpipe._core.results import Result, Section
from relpipe._core.unpacking import check_unpacked
from relpipe._features.recipe import FeatureRecipe
from relpipe._methods import Fitted, require
from relpipe._persistence.encoding import TAG, decode, encode
from relpipe._persistence.migrations import migrate
from relpipe._persistence.model_format import PARTS, VERSION
from relpipe._validation.acceptance import Acceptance
from relpipe._validation.expectation import Expected
from relpipe._validation.gains import Gains

if TYPE_CHECKING:
    from relpipe._features.pairs.recipe import PairRecipe
    from relpipe._methods.ranking.model import Ranker

FORMAT = "relpipe model"
_DOCUMENT = "model.json"
_PARTS = ("recipe", "fitted", "expected", "profile", "acceptance", "flag", "gains", "alone")  # its keys besides "about"
_LARGEST = 8 * 2**30  # bytes, unpacked
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError)
_NONSENSE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)


@dataclass(frozen=True, eq=False)
class Model(Result):
    """A fitted method, with all that it takes to compute its features from other data. `fit` returns one.

    Attributes:
        target: The column that it predicts, as "table.column", or the table of a forecast.
        method: The method that was asked for.
        chosen: The method that "auto" picked, or None for any other.
        learner: The name of the learner, or None for the method's own.
        classes: The classes, as text. A number has none.
        known: How many rows it learned from.
        features: How many content features it has.
        paths: The paths that link rows.
        warnings: What was odd in the data.
        expected: How right it will be on the rows that had no label: `metric`, `estimate`, `low`, `high`, `baseline`,
            `split` and `reason`. It is None if the labels were too few, or if the method validates nothing.
    """

    target: str
    method: str
    chosen: str | None
    learner: str | None
    classes: tuple[str, ...]
    known: int
    features: int
    paths: tuple[str, ...]
    warnings: tuple[str, ...]
    _recipe: FeatureRecipe = field(repr=False)
    _fitted: Fitted = field(repr=False)
    expected: Expected | None = None
    _profile: DataProfile | None = field(default=None, repr=False)
    _acceptance: Acceptance | None = field(default=None, repr=False)
    _flag: str | None = field(default=None, repr=False)
    _gains: Gains | None = field(default=None, repr=False)
    _alone: Model | None = field(default=None, repr=False)  # for rows that come without their known neighbors
    _backend: str | None = field(default=None, repr=False)  # that fitted it. An older file does not say
    _file: Path | None = field(default=None, repr=False)  # that it was loaded from
    _lists_items: ClassVar[bool] = False
    _example: ClassVar[str] = "row"  # what `known` counts

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `relpipe fit --format json`."""
        public = {each.name: getattr(self, each.name) for each in fields(self) if not each.name.startswith("_")}
        public["expected"] = self.expected and dict(self.expected)
        public |= {"backend": self._backend} if self._backend else {}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in public.items()}

    def _main_table(self) -> pd.DataFrame:
        facts = self.to_dict()
        expected = facts.pop("expected") or {}
        return pd.DataFrame([facts | {f"expected_{name}": value for name, value in expected.items()}])

    def _sections(self) -> list[Section]:
        facts = {
            "method": self.method + (f", which chose {self.chosen}" if self.chosen else ""),
            "learner": self.learner,
            "classes": listed(self.classes, 12),
            f"known {self._example}s": f"{self.known:,}",
            "features": f"{self.features:,}",
            "paths": listed(self.paths, 12),
            "expected": self.expected and str(self.expected).removeprefix("Expect "),
        }
        return [Section(pd.DataFrame([it for it in facts.items() if it[1]], columns=["model of", self.target]))]

    def save(self, path: FilePath) -> None:
        """Write the model file, whole or not at all. The same model always gives the same bytes.

        Args:
            path: The file, under any name.

        Raises:
            DataError: If the file cannot be written, or `load` would refuse it. An older file is then left as it was.

        Examples:
            >>> import relpipe
            >>> relpipe.fit(relpipe.demo(), "paper.area", method="drn").save("area.relpipe")
            >>> relpipe.Model.load("area.relpipe").method
            'drn'
        """
        with self._saving(Path(path).expanduser()):
            pass

    @contextmanager
    def _saving(self, path: Path) -> Iterator[None]:
        """Check the model and write it beside `path`. It takes that place once the block has ended without an error."""
        require(self.method, "saving", self.learner)
        try:
            content = self._packed()
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                _read(archive, path)
        except _NONSENSE as error:
            raise DataError(
                f"this model could not be read back ({_cause(error)}), so {quoted(path)} was not written. "
                "Fit it with another method or learner."
            ) from error
        with atomic_file(path) as temporary:
            temporary.write_bytes(content)
            yield

    def _packed(self) -> bytes:
        arrays: list[np.ndarray] = []
        document = {"format": FORMAT, "version": VERSION, "about": self.to_dict()}
        attributes = PARTS["model"].attributes
        document |= {name: encode(getattr(self, attributes.get(name, name)), arrays) for name in _PARTS}
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(_entry(_DOCUMENT), json.dumps(document, allow_nan=False, separators=(",", ":")))
            for number, array in enumerate(arrays):
                with archive.open(_entry(f"arrays/{number}.npy"), "w", force_zip64=array.nbytes > 2**30) as file:
                    np.save(file, array, allow_pickle=False)
        return packed.getvalue()

    @classmethod
    def load(cls, path: FilePath) -> Model:
        """Read a model file of this release or any earlier one.

        Args:
            path: A file that `save` or `fit` wrote.

        Returns:
            The model, to pass to `predict`.

        Raises:
            DataError: If the file is damaged, breaks the schema, or has a newer format.
        """
        path = Path(path).expanduser()
        try:
            file = path.open("rb")
        except OSError as error:
            raise DataError(
                f"cannot read the model {quoted(path)}: {first_line(error)}. `relpipe fit` writes one."
            ) from error
        try:
            with file, zipfile.ZipFile(file) as archive:
                advice = "No fit writes such a model. Copy it again, or fit again."
                check_unpacked(path, _unpacked_size(archive), advice)
                return _read(archive, path)
        except (*_DAMAGE, *_NONSENSE) as error:
            raise DataError(
                f"{quoted(path)} is damaged, or is not a model file ({_cause(error)}). "
                "Name the source first and the model second, copy it again, or fit again."
            ) from error

    @contextmanager
    def _applying(self) -> Iterator[None]:
        """Report a file whose parts are each valid, but turn out not to fit each other when they are used."""
        try:
            yield
        except Exception as error:
            mismatch = isinstance(error, _NONSENSE) or type(error).__module__.startswith("lightgbm")
            if self._file is None or isinstance(error, RelpipeError) or not mismatch:
                raise
            raise DataError(
                f"the model {quoted(self._file)} cannot be applied ({type(error).__name__}: {first_line(error)}), so "
                "the file may be damaged. Copy it again, or fit again."
            ) from error


@dataclass(frozen=True, eq=False)
class PairModel(Model):
    """A `Model` that recommends items. It has no classes, and `known` counts its pairs."""

    _recipe: PairRecipe = field(repr=False)  # type: ignore[assignment]
    _fitted: Ranker = field(repr=False)  # type: ignore[assignment]
    _lists_items: ClassVar[bool] = True
    _example: ClassVar[str] = "pair"


def loaded(model: Model | FilePath) -> Model:
    """Return a model, or that of a file."""
    return model if isinstance(model, Model) else Model.load(model)


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # dated 1980
    entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
    return entry


def _cause(error: Exception) -> str:
    return f"missing or unknown: {error}" if isinstance(error, KeyError) else first_line(error)


def _unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(each.file_size for each in archive.infolist())


def _read(archive: zipfile.ZipFile, path: Path) -> Model:
    if _unpacked_size(archive) > _LARGEST:
        raise ValueError(f"it unpacks to more than {_LARGEST // 2**30} GiB")

    def entry(name: str) -> bytes:
        # Only an entry that is read to its end has its checksum tested. None is read past the size that it states.
        with archive.open(name) as file:
            return file.read(archive.getinfo(name).file_size + 1)

    document = json.loads(entry(_DOCUMENT))
    if document["format"] != FORMAT or document["version"] < 1:
        raise ValueError("it has another format")
    if document["version"] > VERSION:
        raise DataError(
            f"{quoted(path)} has model format {document['version']}, which is newer than this relpipe's {VERSION}. "
            "Upgrade relpipe."
        )

    def array(number: int) -> np.ndarray:
        return np.asarray(np.load(io.BytesIO(entry(f"arrays/{number}.npy")), allow_pickle=False))

    document = migrate(document)
    tag = "pair_model" if document["recipe"][TAG] == "pair_recipe" else "model"
    parts = {TAG: tag, **document["about"], **{name: document[name] for name in _PARTS}}
    model: Model = decode(parts, array, {})
    backend = document["about"].get("backend")
    if backend not in ("memory", "sql", None):
        raise ValueError("it names an unknown backend")
    return replace(model, _backend=backend, _file=path)
