"""Deep feature synthesis at given cutoffs and LightGBM, from retail's files to churn: FOLDER EXAMPLES OUTPUT.csv"""

import sys
from pathlib import Path

import lightgbm
import pandas as pd
from peer_featuretools import load_featuretools


def main(folder, examples, output):
    featuretools, examples = load_featuretools(), pd.read_parquet(examples)
    customer, invoice, line = (
        pd.read_parquet(Path(folder) / f"{it}.parquet") for it in ("customer", "invoice", "line")
    )
    line = line.merge(invoice[["invoice_id", "date"]]).reset_index()
    tables = {
        "customer": (customer, "customer_id"),
        "invoice": (invoice, "invoice_id", "date"),
        "line": (line, "index", "date"),
    }
    keys = [("customer", "customer_id", "invoice", "customer_id"), ("invoice", "invoice_id", "line", "invoice_id")]
    matrix, _ = featuretools.dfs(
        tables,
        keys,
        target_dataframe_name="customer",
        cutoff_time=examples[["customer_id", "as_of"]].rename(columns={"as_of": "time"}),
        include_cutoff_time=False,
        agg_primitives=[
            "count",
            "sum",
            "mean",
            "min",
            "max",
            "std",
            "time_since_last",
            "time_since_first",
            "avg_time_between",
        ],
        trans_primitives=[],
    )
    matrix, known = pd.get_dummies(matrix).astype(float).to_numpy(), examples["label"].notna().to_numpy()
    model = lightgbm.LGBMClassifier(verbosity=-1).fit(matrix[known], examples["label"][known] == "true")
    examples[~known].assign(p_true=model.predict_proba(matrix[~known])[:, 1]).to_csv(output, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
