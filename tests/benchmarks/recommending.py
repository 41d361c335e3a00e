"""`recommend` by the protocol of the public sets, beside implicit's ALS, and at scale. From the project's root:

python tests/benchmarks/recommending.py accuracy parts speed scale
"""

import argparse
import sys
import tempfile
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import pandas as pd
from measuring import command, process, protocol, report

import relpipe
from baskets import list_scores

AT = pd.Timestamp("2011-11-01")
PAIR = ["customer_id", "product_id"]
NEXT = {"items": "product", "within": "30d", "at": AT}


def tables_of(name):
    return {path.stem: duckdb.read_parquet(str(path)).df() for path in (protocol.DATA / name).glob("*.parquet")}


def is_drawn(count):
    return np.random.default_rng(0).random(count) < 0.2


def retail(*, new):
    tables = tables_of("retail")
    sold = tables["invoice"].merge(tables["line"])
    truth = sold[sold["date"].between(AT, AT + pd.Timedelta(30, "D"), "left")][PAIR]
    if new:
        had = pd.MultiIndex.from_frame(sold[sold["date"] < AT][PAIR])
        truth = truth[~pd.MultiIndex.from_frame(truth).isin(had)]
    tables["invoice"] = invoice = tables["invoice"][tables["invoice"]["date"] < AT]
    for table, key in (("line", "invoice_id"), ("customer", "customer_id")):
        tables[table] = tables[table][tables[table][key].isin(invoice[key])]
    return tables, "customer", NEXT | {"new": new}, truth


def lastfm():
    tables = tables_of("lastfm")
    listen = tables["listen"]
    is_hidden = is_drawn(len(listen))
    return tables | {"listen": listen[~is_hidden]}, "user", {"items": "artist"}, listen[is_hidden].iloc[:, :2]


def blogcatalog():
    tables = tables_of("blogcatalog")
    tags = tables["node_label"]
    is_hidden = tags["node_id"].isin(tables["node"]["id"][is_drawn(len(tables["node"]))])
    return tables | {"node_label": tags[~is_hidden]}, "node", {"items": "node_label.label", "top": 5}, tags[is_hidden]


def cora(scratch):
    ends = np.loadtxt(protocol.DATA / "cora" / "cora.cites", int)
    links = pd.DataFrame(np.sort(ends, axis=1)).drop_duplicates().to_numpy()
    is_hidden = is_drawn(len(links))
    (scratch / "cora.content").symlink_to(protocol.DATA / "cora" / "cora.content")
    np.savetxt(scratch / "cora.cites", links[~is_hidden], "%d", "\t")
    return scratch, "node", {"items": "node"}, pd.DataFrame(np.vstack([links[is_hidden], links[is_hidden, ::-1]]))


def accuracy(scratch, **limits):
    tasks = {
        "retail": (retail(new=False), 0.24),
        "retail, --new": (retail(new=True), 0.072),
        "lastfm": (lastfm(), 0.14),
        "blogcatalog": (blogcatalog(), 0.5),
        "cora": (cora(scratch), 0.26),
    }
    for name, ((source, table, options, truth), least) in tasks.items():
        found = relpipe.recommend(source, table, **options, **limits)
        lists, expected = found.iloc[:, [0, -2]], found.attrs["expected"]
        real = list_scores(lists, truth, options.get("top", 10))["map"]
        hits = len(lists.merge(truth.set_axis(lists.columns, axis="columns").drop_duplicates()))
        stated = "stated {estimate:.3f} ({low:.3f} to {high:.3f}), most popular {baseline:.3f}".format(**expected)
        report(
            f"{name}: {stated}; {hits} right, {found['probability'].sum():.0f} by probability. MAP", real, least=least
        )


def in_parts(scratch):
    """The same, with parts that are as small as their 1,000 rows allow."""
    with mock.patch("relpipe._questions.pairs.parts.LEAST_RESULT", 0):
        accuracy(scratch, max_collect="10kB")


_ALS = """
import sys, duckdb, numpy as np
from implicit.als import AlternatingLeastSquares
from scipy import sparse
folder = sys.argv[1]
pairs = duckdb.sql(f"select customer_id, product_id, count(*) as n from '{folder}/invoice.parquet' "
    f"join '{folder}/line.parquet' using (invoice_id) group by all").df()
places = pairs["customer_id"].factorize()[0], pairs["product_id"].factorize()[0]
matrix = sparse.csr_matrix((pairs["n"].astype("f"), places))
model = AlternatingLeastSquares()
model.fit(matrix, show_progress=False)
model.recommend(np.arange(matrix.shape[0]), matrix, filter_already_liked_items=False)
"""


def timed(source, *limits):
    question = "customer", "--items", "product", "--within", "30d"
    return command("recommend", source, *question, *limits, "-o", f"{source}.parquet", "-q")


def speed(scratch, python=sys.executable):
    (source := scratch / "retail").mkdir()
    for name, frame in retail(new=False)[0].items():
        duckdb.from_df(frame).write_parquet(str(source / f"{name}.parquet"))
    timings = [
        (timed(source)[0], process("env", "OPENBLAS_NUM_THREADS=1", python, "-c", _ALS, source)[0]) for _ in range(3)
    ]
    ours, theirs = np.median(timings, axis=0)
    report(f"retail: {ours:.1f} s, against {theirs:.1f} s for ALS", ours / theirs, 6, "times")


def generated(scratch, events, extra="from range(0) select 0, 0, 0"):
    """Twenty events a customer, mostly within a hundred products of its own, and a tenth as many products."""
    customers, products = events // 20, events // 200
    (source := scratch / f"shop_{len(list(scratch.iterdir()))}").mkdir()
    duckdb.sql(
        f"""
        copy (select range as customer_id, 'r' || range % 50 as region from range({customers}))
        to '{source}/customer.parquet';
        copy (select range as product_id, 'a' || range // 100 as aisle from range({products}))
        to '{source}/product.parquet';
        copy (
            select customer_id, product_id, date '2024-01-01' + day::int as bought_on
            from (
                select
                    range % {customers} as customer_id,
                    floor(case
                        when random() < 0.7 then hash(range % {customers}) % {products // 100} * 100 + 100 * random()**2
                        else {products} * random()**3
                    end)::int as product_id,
                    floor(360 * random()) as day
                from range({events})
                union all {extra.format(customers=customers, products=products)}
            )
        ) to '{source}/purchase.parquet'
        """
    )
    return source


def scale(scratch):
    usual, _ = timed(generated(scratch, 2_000_000))
    hubs = {
        "one item that everybody has": "select range, 0, range % 360 from range({customers})",
        "one row that has everything": "select 0, range, range % 360 from range({products})",
    }
    for name, extra in hubs.items():
        report(
            f"2 million events with {name}, against {usual:.0f} s",
            timed(generated(scratch, 2_000_000, extra))[0] / usual,
            2,
            "times",
        )
    seconds, peak = timed(large := generated(scratch, 20_000_000))
    report(f"20 million events take {seconds:.0f} s, against a tenth of them", seconds / usual, 12, "times")
    report("their peak", peak, 6000, "MB")
    seconds, peak = timed(large, "--max-collect", "250MB", "--memory-limit", "500MB")
    report(f"in parts they take {seconds:.0f} s, and peak at", peak, 2000, "MB")


def main():
    parts = {"accuracy": accuracy, "parts": in_parts, "speed": speed, "scale": scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
