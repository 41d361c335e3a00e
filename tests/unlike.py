"""Generated databases whose rows to predict are unlike the known ones, each kind in its own way."""

import numpy as np
import pandas as pd


def orders(seed, size=None):
    """Tables whose `sale.label` depends on the sale, its customer, its store, its day and its linked sales."""
    random = np.random.default_rng(seed)
    size, classes = size or int(random.integers(2000, 6000)), int(random.choice([2, 2, 3, 4]))
    customers, stores = size // int(random.integers(5, 16)), int(random.integers(30, 80))
    activity = random.gamma(3, size=customers)
    customer, store = random.choice(customers, size, p=activity / activity.sum()), random.integers(stores, size=size)
    day, age, place = np.sort(random.integers(720, size=size)), random.normal(size=customers), random.random(size)
    numbers, kind = random.normal(size=(size, 3)), random.integers(4, size=size)

    def effects(*shape, most):
        return random.uniform(0.2, 1) * most * random.normal(size=(*shape, classes))

    def wandering(steps, *shape, most):
        return np.cumsum(effects(steps, *shape, most=most), axis=0) / np.sqrt(steps)

    scores = numbers @ effects(3, most=1.2) + effects(4, most=1)[kind] + age[customer, None] * effects(most=1)
    scores += effects(customers, most=2.5)[customer] + effects(stores, most=1)[store] + effects(most=0.7)
    scores += wandering(24, customers, most=3)[day // 30, customer] + numbers[:, :1] * wandering(24, most=1)[day // 30]
    scores += (numbers[:, :1] * numbers[:, 1:2] > 0) * effects(most=1.5) + effects(40, most=2)[(40 * place).astype(int)]
    label = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)

    by_place, source = np.argsort(place), random.integers(size, size=2 * size)
    link = pd.DataFrame(
        {"source": by_place[source], "target": by_place[(source + random.integers(1, 25, 2 * size)) % size]}
    )
    sale = pd.DataFrame(numbers.round(3), columns=["weight_gain", "margin", "delay"]).assign(
        sale_id=np.arange(size),
        customer_id=customer,
        store_id=store,
        day=pd.Timestamp("2022-01-01") + pd.to_timedelta(day, "D"),
        kind=np.array(["web", "phone", "shop", "mail"])[kind],
        label=np.array(list("abcd"))[label],
    )
    tables = {
        "sale": sale,
        "customer": pd.DataFrame({"customer_id": range(customers), "age": (45 + 12 * age).round()}),
        "store": pd.DataFrame({"store_id": range(stores), "area": random.integers(50, 900, stores)}),
        "related": link.drop_duplicates().set_axis(["sale_id", "other_sale_id"], axis="columns"),
    }
    return tables, {"day": day, "place": place, "customer": customer, "store": store, "number": numbers[:, 0]}


def _whole(groups, share, random):
    return (random.random(groups.max() + 1) < share)[groups]


def _all_but_one(groups, share, random):
    shuffled = random.permutation(len(groups))
    kept = shuffled[np.unique(groups[shuffled], return_index=True)[1]]
    return _whole(groups, share, random) & ~np.isin(np.arange(len(groups)), kept)


# Each gives the rows to predict from the hidden facts of the rows.
BLANKS = {
    "random": lambda facts, random: random.random(len(facts["day"])) < random.uniform(0.15, 0.6),
    "later": lambda facts, random: facts["day"] >= random.integers(560, 620),
    "new customers": lambda facts, random: _whole(facts["customer"], 0.3, random),
    "new stores": lambda facts, random: _whole(facts["store"], 0.3, random),
    "one label a customer": lambda facts, random: _all_but_one(facts["customer"], 0.35, random),
    "region": lambda facts, random: (facts["place"] + random.random()) % 1 < 0.25,
    "high numbers": lambda facts, random: (
        random.random(len(facts["day"])) < 0.7 / (1 + np.exp(2 - 2.5 * facts["number"]))
    ),
    "some random": lambda facts, random: random.random(len(facts["day"])) < 0.17,
    "some new customers": lambda facts, random: _whole(facts["customer"], 0.15, random),
}
KINDS = [
    *list(BLANKS)[:7],
    "later + gap",
    "later + gap + time",
    "random + blank column",
    "random + half blank column",
    "some random + some new customers",
    "some random + later",
    "later + some new customers",
    "new customers + blank column",
    "later + blank column",
]


def blanked(kind, seed, size=None):
    """The tables with labels blanked as a kind says, the true labels of those rows by key, and any options."""
    (tables, facts), random, parts = orders(seed, size), np.random.default_rng([seed, 1]), kind.split(" + ")
    sale = tables["sale"]
    hidden = np.any([BLANKS[part](facts, random) for part in parts if part in BLANKS], axis=0)
    if "blank column" in parts or "half blank column" in parts:  # it is filled in along with the label
        lacking = hidden & (random.random(len(sale)) < (0.5 if "half blank column" in parts else 1))
        code = sale["label"].where(random.random(len(sale)) < 0.9, "a") + (sale["sale_id"] % 2).astype(str)
        sale = sale.assign(shelf=code.mask(lacking))
    truth, sale = sale["label"][hidden], sale.assign(label=sale["label"].mask(hidden))
    if "gap" in parts:
        sale = sale[hidden | (facts["day"] < facts["day"][hidden].min() - 90)]
        tables["related"] = tables["related"][tables["related"].isin(set(sale["sale_id"])).all(axis=1)]
    return tables | {"sale": sale}, truth, {"time": "day"} if "time" in parts else {}


def real_accuracy(predictions, truth):
    return float((predictions["prediction"].to_numpy() == truth[predictions["sale_id"]].to_numpy()).mean())
