"""What `relpipe.fit` returns, and its file: a zip archive of model.json and arrays in NumPy's .npy format."""

import io
import json
import lzma
import zipfile
import zlib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from relpipe._core.errors import DataError, UsageError, first_line
from relpipe._core.files import atomic_file
from relpipe._core.names import quoted
from relpipe._core.options import FilePath
from relpipe._core.results import Shown
from relpipe._features.recipe import FeatureRecipe
from relpipe._methods import Fitted
from relpipe._persistence.encoding import Encoder, decode

FORMAT, VERSION = "relpipe model", 1
_DOCUMENT = "model.json"
_LARGEST = 8 * 2**30  # bytes, unpacked
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError)
_NONSENSE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)


@dataclass(frozen=True, eq=False)
class Model(Shown):
    """A fitted method, with all that it takes to compute its features from other data."""

    target: str
    method: str
    chosen: str | None  # what auto picked
    learner: str | None  # None is the method's own
    classes: tuple[str, ...]
    known: int  # the rows that it learned from
    features: int
    paths: tuple[str, ...]  # those that link rows
    warnings: tuple[str, ...]
    _recipe: FeatureRecipe = field(repr=False)
    _fitted: Fitted = field(repr=False)
    _foreign: bool = field(default=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The content of `relpipe fit --format json`."""
        public = {each.name: getattr(self, each.name) for each in fields(self) if not each.name.startswith("_")}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in public.items()}

    def save(self, path: FilePath) -> None:
        """Write the model file, whole or not at all. The same model always gives the same bytes."""
        if self._foreign:
            raise foreign_refusal(str(self.learner))
        encode = Encoder()
        document = {"format": FORMAT, "version": VERSION, "about": self.to_dict()}
        document |= {"recipe": encode(self._recipe), "fitted": encode(self._fitted)}
        with atomic_file(Path(path).expanduser()) as draft, zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(_entry(_DOCUMENT), json.dumps(document, allow_nan=False, separators=(",", ":")))
            for number, array in enumerate(encode.arrays):
                with archive.open(_entry(f"arrays/{number}.npy"), "w", force_zip64=array.nbytes > 2**30) as file:
                    np.save(file, array, allow_pickle=False)

    @classmethod
    def load(cls, path: FilePath) -> "Model":
        """Read a model file of this release or any earlier one."""
        path = Path(path).expanduser()
        try:
            file = path.open("rb")
        except OSError as error:
            raise DataError(
                f"cannot read the model {quoted(path)}: {first_line(error)}. `relpipe fit` writes one."
            ) from error
        try:
            with file, zipfile.ZipFile(file) as archive:
                return _read(archive, path)
        except (*_DAMAGE, *_NONSENSE) as error:
            raise DataError(
                f"{quoted(path)} is damaged, or is not a model file ({first_line(error)}). "
                "Name the source first and the model second, copy it again, or fit again."
            ) from error


def foreign_refusal(learner: str) -> UsageError:
    return UsageError(
        f"a model with the scikit-learn learner {learner} cannot be saved, since a model file holds no pickle. "
        "Use a built-in learner, or pass the model to predict without saving it."
    )


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # dated 1980
    entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
    return entry


def _read(archive: zipfile.ZipFile, path: Path) -> Model:
    if sum(each.file_size for each in archive.infolist()) > _LARGEST:
        raise ValueError(f"it unpacks to more than {_LARGEST // 2**30} GiB")
    document = json.loads(archive.read(_DOCUMENT))
    if document["format"] != FORMAT or document["version"] < 1:
        raise ValueError("it has another format")
    if document["version"] > VERSION:
        raise DataError(
            f"{quoted(path)} has model format {document['version']}, which is newer than this relpipe's {VERSION}. "
            "Upgrade relpipe."
        )

    def array(number: int) -> np.ndarray:
        # Only an entry that is read to its end has its checksum tested.
        return np.asarray(np.load(io.BytesIO(archive.read(f"arrays/{number}.npy")), allow_pickle=False))

    recipe, fitted = decode(document["recipe"], array), decode(document["fitted"], array)
    if not isinstance(recipe, FeatureRecipe) or not hasattr(fitted, "infer"):
        raise ValueError("it holds no fitted method")
    about = {name: decode(value, array) for name, value in document["about"].items()}
    return Model(**about, _recipe=recipe, _fitted=fitted)
