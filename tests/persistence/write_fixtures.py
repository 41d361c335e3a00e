"""Write the fixtures of the current model format, by loading and saving those of the format before it.

Run it as `python tests/persistence/write_fixtures.py`, and only while the current format is not yet released.
"""

import json
import zipfile
from pathlib import Path

from relpipe import Model
from relpipe._persistence.migrations import _ADDED_IN_4
from relpipe._persistence.model_format import VERSION

FIXTURES = Path(__file__).parents[2] / "fixtures"
_ADDED = _ADDED_IN_4 | {"recipe": {"column_sets": [], "fingerprint": None}}


def add_new_fields(path):
    """Give a model that was fitted in this format the fields that the format has gained since."""
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(files["model.json"], object_hook=lambda part: _ADDED.get(part.get("$"), {}) | part)
    document = _ADDED_IN_4["model"] | document
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (files | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)
    Model.load(path).save(path)


if __name__ == "__main__":
    folder = FIXTURES / f"models-{VERSION}"
    folder.mkdir(exist_ok=True)
    older = sorted((FIXTURES / f"models-{VERSION - 1}").glob("*.relpipe"))
    for path in older:
        Model.load(path).save(folder / path.name)
    for path in sorted(set(folder.glob("*.relpipe")) - {folder / path.name for path in older}):
        add_new_fields(path)
