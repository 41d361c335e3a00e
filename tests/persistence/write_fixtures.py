"""Write the fixtures of the current model format, by loading and saving those of the format before it.

Run it as `python tests/persistence/write_fixtures.py`, and only while the current format is not yet released.
"""

from pathlib import Path

from relpipe import Model
from relpipe._persistence.model_format import VERSION

FIXTURES = Path(__file__).parents[2] / "fixtures"

if __name__ == "__main__":
    folder = FIXTURES / f"models-{VERSION}"
    folder.mkdir(exist_ok=True)
    for path in sorted((FIXTURES / f"models-{VERSION - 1}").glob("*.relpipe")):
        Model.load(path).save(folder / path.name)
