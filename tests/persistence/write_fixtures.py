"""Write the fixtures of the current model format, by loading and saving those of the one before, and by fitting.

Run it as `python tests/persistence/write_fixtures.py`, and only while the current format is not yet released.
"""

from pathlib import Path

import relpipe
from relpipe import Model
from relpipe._persistence.model_format import VERSION

FIXTURES = Path(__file__).parents[2] / "fixtures"
MONTHLY = {"within": "1mo"}

# The models of the parts that this format adds, each with its tables, its target and its options.
FITTED = {
    "records": ("orders", "order.label", {"method": "ic"}),
    "outage": (
        "interrupted",
        "customer",
        {"method": "ic", "events": "order", "outcome": "count(*) = 0", "within": "14d"},
    ),
    "demand": ("stores", "sales.store,dept", {"outcome": "sum(units)", "within": "1w", "steps": 2}),
    "rent": ("rents", "sales.product", {"outcome": "sum(units)", "metric": "mae", **MONTHLY}),
    "band": ("rents", "sales.product", {"outcome": "max((units % 47)::int::varchar)", **MONTHLY}),
}

if __name__ == "__main__":
    folder = FIXTURES / f"models-{VERSION}"
    folder.mkdir(exist_ok=True)
    for path in sorted((FIXTURES / f"models-{VERSION - 1}").glob("*.relpipe")):
        Model.load(path).save(folder / path.name)
    for name, (source, target, options) in FITTED.items():
        relpipe.fit(folder / source, target, output=folder / f"{name}.relpipe", **options)
        relpipe.predict(folder / source, folder / f"{name}.relpipe", output=folder / f"{name}.csv")
