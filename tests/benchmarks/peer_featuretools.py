"""Deep feature synthesis and a random forest, from mutagenesis's files to predictions: FOLDER OUTPUT.csv"""

import functools
import sys
import warnings
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestClassifier


def load_featuretools():
    warnings.simplefilter("ignore")
    import featuretools
    import woodwork

    # woodwork keeps its state on an accessor, which pandas 3 no longer caches.
    for owner, accessor in (
        (pd.DataFrame, woodwork.table_accessor.PandasTableAccessor),
        (pd.Series, woodwork.column_accessor.PandasColumnAccessor),
    ):
        owner.ww = functools.cached_property(accessor)
        owner.__dict__["ww"].__set_name__(owner, "ww")
    return featuretools


def main(folder, output):
    featuretools = load_featuretools()
    molecule, atom, bond = (pd.read_csv(Path(folder) / f"{name}.csv") for name in ("molecule", "atom", "bond"))
    labels = molecule.set_index("molecule_id")["mutagenic"]
    tables = {
        "molecule": (molecule.drop(columns="mutagenic"), "molecule_id"),
        "atom": (atom, "atom_id"),
        "bond": (bond.reset_index(), "index"),
    }
    keys = [("molecule", "molecule_id", "atom", "molecule_id"), ("atom", "atom_id", "bond", "atom1_id")]
    matrix = pd.get_dummies(featuretools.dfs(tables, keys, target_dataframe_name="molecule")[0]).astype(float)
    known = labels[matrix.index].notna().to_numpy()
    forest = RandomForestClassifier(random_state=0).fit(matrix[known], labels[matrix.index][known])
    pd.DataFrame({"prediction": forest.predict(matrix[~known])}, matrix.index[~known]).to_csv(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
