"""Generated tables with many classes: a grocer's product names, and linked rows."""

import numpy as np
import pandas as pd

_SOUNDS = [a + b for a in ("", *"bcdfghjklmnprstvwz", "ch", "st", "br", "pl") for b in (*"aeiou", "an", "er", "ol")]


def _words(random, count):
    return np.array(["".join(random.choice(_SOUNDS, random.integers(2, 5))) for _ in range(count)])


def _skewed(count, power=1.0):
    weights = 1 / np.arange(1, count + 1) ** power
    return weights / weights.sum()


def products(rows=9000, aisles=130, seed=0):
    """Names of a brand, some adjectives and a noun, with plurals, compounds and typos. Six aisles make a department."""
    random = np.random.default_rng(seed)
    nouns, adjectives, brands = (
        _words(random, aisles * 25).reshape(aisles, 25),
        _words(random, 300),
        _words(random, 900),
    )
    aisle = random.choice(aisles, rows, p=_skewed(aisles, 0.6))

    def spelled(word):
        at, luck = random.integers(len(word)), random.random()
        if luck < 0.08:
            return word[:at] + random.choice(list("aeinrst")) + word[at + 1 :]
        return word + random.choice(["s", "es", "ette"]) if luck < 0.3 else word

    def name(its):
        near = min(its // 6 * 6 + random.integers(6), aisles - 1)
        source = random.choice([its, near, random.integers(aisles)], p=[0.82, 0.12, 0.06])
        brand = brands[(its // 6 * 41 + random.integers(60)) % len(brands)]
        flavor = [random.choice(nouns[random.integers(aisles)], p=_skewed(25))] * (random.random() < 0.25)
        first = [brand, *random.choice(adjectives, random.integers(1, 4), p=_skewed(300)), *flavor]
        noun = spelled(random.choice(nouns[source], p=_skewed(25)))
        return (" ".join(first) + " " * (random.random() > 0.15) + noun).title()

    return pd.DataFrame(
        {"id": range(rows), "name": [name(it) for it in aisle], "label": [f"aisle {it}" for it in aisle]}
    )


def orders(product, count=20_000, seed=0):
    """Orders of about eight products each, of which a third are from one aisle, and their customers."""
    random = np.random.default_rng(seed)
    members = [its.to_numpy() for _, its in product.groupby("label")["id"]]
    order = np.repeat(np.arange(count), random.integers(2, 15, count))
    favorite = random.integers(len(members), size=count)[order]
    bought = np.where(
        random.random(len(order)) < 1 / 3,
        [members[at][random.integers(len(members[at]))] for at in favorite],
        random.integers(len(product), size=len(order)),
    )
    header = {"order_id": range(count), "customer_id": random.integers(count // 10, size=count)}
    return {
        "orders": pd.DataFrame(header | {"hour": random.integers(24, size=count)}),
        "order_line": pd.DataFrame({"order_id": order, "product_id": bought}).drop_duplicates(),
    }


def linked(rows=8000, classes=400, seed=0):
    """Rows with three numbers and four links each, of which most stay within the class."""
    random = np.random.default_rng(seed)
    label, centers = np.arange(rows) % classes, random.normal(size=(classes, 3))
    node = pd.DataFrame(centers[label] + random.normal(0, 0.5, (rows, 3)), columns=["a", "b", "c"])
    source = np.repeat(np.arange(rows), 4)
    within = (source + classes * random.integers(1, rows // classes, len(source))) % (rows // classes * classes)
    target = np.where(random.random(len(source)) < 0.6, within, random.integers(rows, size=len(source)))
    node = node.assign(id=range(rows), label=[f"class {it}" for it in label])
    return {"node": node[["id", "a", "b", "c", "label"]], "link": pd.DataFrame({"source": source, "target": target})}
