"""Generated pairs of rows and items, and their scores in plain Python."""

import numpy as np
import pandas as pd

from helpers import frames

FIRST_DAY = pd.Timestamp("2024-01-01")
AISLES = ["tea", "jam", "rye", "oil"]


def market(seed=0, customers=150, products=60):
    """Customers who mostly buy from the aisle of their region, and most of all a few favorites. Invoices span 2024."""
    random = np.random.default_rng(seed)
    aisle, taste = np.arange(products) % 4, random.integers(4, size=customers)
    odds = (
        np.where(taste[:, None] == aisle, 8, 1)
        * random.gamma(0.5, size=(customers, products))
        * random.gamma(3, size=products)
    )
    buyer = random.integers(customers, size=12 * customers)
    placed = FIRST_DAY + pd.to_timedelta(np.sort(random.integers(360, size=len(buyer))), "D")
    bought = [random.choice(products, 3, p=odds[it] / odds[it].sum()) for it in buyer]
    return frames(
        customer={"customer_id": np.arange(customers) + 1, "region": np.array(list("NESW"))[taste]},
        product={
            "product_id": [f"P{number:03}" for number in range(products)],
            "name": [f"Fine {AISLES[it]} number{number}" for number, it in enumerate(aisle)],
            "aisle": np.array(AISLES)[aisle],
        },
        invoice={"invoice_id": np.arange(len(buyer)) + 1000, "customer_id": buyer + 1, "placed": placed},
        line={
            "invoice_id": np.repeat(np.arange(len(buyer)) + 1000, 3),
            "product_id": [f"P{number:03}" for number in np.concatenate(bought)],
            "quantity": random.integers(1, 6, 3 * len(buyer)),
        },
    )


def sold(tables):
    return tables["invoice"].merge(tables["line"])


def before(tables, at):
    invoice = tables["invoice"][tables["invoice"]["placed"] < at]
    return tables | {
        "invoice": invoice,
        "line": tables["line"][tables["line"]["invoice_id"].isin(invoice["invoice_id"])],
    }


def club(seed=0, size=400):
    """Members whose friends and hobbies are mostly of their own circle."""
    random = np.random.default_rng(seed)
    circle = np.arange(size) % 8
    ends = random.integers(size, size=4 * size)
    friend = pd.DataFrame(
        {"member_id": ends, "friend_id": random.integers(size // 8, size=len(ends)) * 8 + circle[ends]}
    )
    member = np.repeat(np.arange(size), 4)
    hobby = np.where(
        random.random(len(member)) < 0.8,
        5 * circle[member] + random.integers(5, size=len(member)),
        random.integers(40, size=len(member)),
    )
    likes = pd.DataFrame({"member_id": member, "hobby": [f"h{it}" for it in hobby]}).drop_duplicates()
    friend = friend.query("member_id != friend_id").drop_duplicates()
    return {"member": pd.DataFrame({"member_id": range(size)}), "friend": friend, "likes": likes}


def list_scores(lists, truth, top=10):
    """The mean of each metric over the rows that have a true item. Each table has a row and then an item."""
    true = truth.groupby(truth.columns[0])[truth.columns[-1]].agg(set)
    scores = []
    for row, items in lists.groupby(lists.columns[0])[lists.columns[-1]].agg(list).items():
        if row in true:
            ranks = [rank for rank, item in enumerate(items, 1) if item in true[row]]
            possible = min(top, len(true[row]))
            ideal = sum(1 / np.log2(rank + 1) for rank in range(1, possible + 1))
            scores.append(
                {
                    "map": sum(hits / rank for hits, rank in enumerate(ranks, 1)) / possible,
                    "ndcg": sum(1 / np.log2(rank + 1) for rank in ranks) / ideal,
                    "recall": len(ranks) / len(true[row]),
                }
            )
    return pd.DataFrame(scores).mean()
