"""Small databases and shorthands that tests share."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

import relpipe
from relpipe._cli.main import main
from relpipe._core.options import SourceOptions, TaskOptions
from relpipe._features.plan import plan_features
from relpipe._graph.dataset import Dataset
from relpipe._methods import METHODS
from relpipe._papers.generator import probabilities
from relpipe._questions.column import ColumnQuestion
from relpipe._schema.catalog import Catalog
from relpipe._targets.classes.scoring import ClassScoring

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "fixtures"


def run(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


def started(*arguments, **options):
    """A Python process, for which Ctrl-C is not ignored even if the tests run in the background."""

    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if "largest_file" in options:  # as on a full disk, a write past it fails
            resource.setrlimit(resource.RLIMIT_FSIZE, (options["largest_file"],) * 2)

    pipes = {name: options.get(name, subprocess.PIPE) for name in ("stdin", "stdout", "stderr")}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)], preexec_fn=prepare, text=True, env=options.get("env"), **pipes
    )


def write(folder, **files):
    """A keyword such as paper_csv is the file paper.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    for keyword, content in files.items():
        name, _, ending = keyword.rpartition("_")
        (folder / f"{name}.{ending}").write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def save(folder, tables):
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in tables.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    return folder


def frames(**tables):
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


def rows(source, sql, target=None, **options):
    result = relpipe.query(source, sql, target=target, **options).astype(object)
    return [tuple(row) for row in result.where(result.notna(), None).to_numpy()]


def features(source, target, **options):
    return {(row, name): value for row, name, value in rows(source, "select * from features", target, **options)}


def foreign_keys(schema):
    return {
        f"{key.table}.{'+'.join(key.columns)} -> {key.references}.{'+'.join(key.referenced_columns)}"
        for key in schema.foreign_keys
    }


def kinds(schema, table):
    return {column.name: column.kind for each in schema.tables if each.name == table for column in each.columns}


def dataset_of(source, target, schema=None, engine="duckdb", **keywords):
    catalog, options = Catalog(source, SourceOptions(schema, engine=engine)), TaskOptions(**keywords)
    return Dataset(plan_features(ColumnQuestion.make_task(catalog, target, options), options), options)


def class_target(*names):
    return ClassScoring(pd.DataFrame({"label": names, "value": names, "members": 1}))


def network(size=300, *, shares=(0.4, 0.35, 0.25), degree=6, homophily=0.7, signal=0.7, known=0.7, seed=0):
    """Tables node and link, and the true labels.

    `homophily` is the share of links forced to stay within a class or, if negative, to lead to the next class.
    """
    random = np.random.default_rng(seed)
    truth = random.choice(len(shares), size, p=shares)
    source, target = random.integers(size, size=(2, size * degree // 2))
    forced = random.random(len(source)) < abs(homophily)
    for label in range(len(shares)):
        mine = forced & (truth[source] == label)
        target[mine] = random.choice(np.flatnonzero(truth == (label + (homophily < 0)) % len(shares)), mine.sum())
    names = pd.Series(np.array(list("abcdefgh"))[truth])
    node = pd.DataFrame(
        {
            "id": np.arange(size),
            "x": random.normal(size=size) + signal * truth,
            "color": np.where(random.random(size) < signal / 3, truth, random.integers(3, size=size)),
            "label": names.where(random.random(size) < known),
        }
    )
    node["color"] = node["color"].map(dict(enumerate(["red", "green", "blue", "grey", "pink"])))
    link = pd.DataFrame({"source": source, "target": target}).query("source != target").drop_duplicates()
    return {"node": node, "link": link.reset_index(drop=True)}, names


def shop(size=300, seed=0):
    """Customers with every kind of column, a parent, children and links; and their true segments."""
    (tables, truth), random = network(size, seed=seed), np.random.default_rng(seed + 100)
    code = truth.map({"a": 0, "b": 1, "c": 2}).to_numpy()

    def hinting(codes, choices):
        return np.where(random.random(len(codes)) < 0.4, codes, random.integers(choices, size=len(codes)))

    words = np.array(["tea", "jam", "rye", "oil", "fig", "cod", "ham", "egg"])
    customer = tables["node"].rename(columns={"label": "segment"})
    customer["x"] = customer["x"].round(3).mask(random.random(size) < 0.05)
    customer["joined"] = (pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=size), "D")).date
    customer["joined"] = customer["joined"].astype(str)
    customer["member"] = hinting(code % 2, 2) == 1
    customer["wish"] = [" ".join([words[at], *random.choice(words, 4)]) for at in hinting(code, 8)]
    customer["store_id"] = 3 * random.integers(10, size=size) + hinting(code, 3)
    buyer = random.integers(size, size=3 * size)
    purchase = {
        "customer_id": buyer,
        "item": words[hinting(code[buyer], 8)],
        "price": random.integers(99, size=3 * size) / 4,
    }
    store = {"store_id": range(30), "region": np.tile(["north", "south", "east"], 10)}
    return {"customer": customer, "link": tables["link"], **frames(purchase=purchase, store=store)}, truth


def houses(size=600, seed=0):
    """Houses round a lake, whose price follows their area and their place; and the true prices."""
    random, ids = np.random.default_rng(seed), np.arange(size)
    place, area = random.permutation(size), random.uniform(40, 200, size).round()
    truth = pd.Series(300 + 2 * area + 150 * np.sin(place * 2 * np.pi / 60) + random.normal(0, 30, size)).round(2)
    house = pd.DataFrame(
        {"id": ids, "area": area, "rooms": random.integers(1, 6, size), "agent_id": random.integers(25, size=size)}
    )
    by_place = np.argsort(place)
    near = pd.concat(
        [pd.DataFrame({"source": by_place, "target": np.roll(by_place, it)}) for it in (1, 2, 3)], ignore_index=True
    )
    house["price"] = truth.mask(random.random(size) < 0.3)
    return {"house": house, "near": near, **frames(agent={"agent_id": range(25)})}, truth


def store(seed=0, size=80):
    """Customers who buy at their own pace until they leave. Invoices span 2024."""
    random, invoices = np.random.default_rng(seed), []
    for customer in range(1, size + 1):
        first, pace = random.integers(250), random.uniform(4, 30)
        days = first + np.cumsum(random.exponential(pace, 80))
        invoices += [(day, customer) for day in days[days < min(first + random.exponential(300), 360)]]
    days, customers = zip(*sorted(invoices), strict=True)
    placed = (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).floor("h")
    paid = placed + pd.to_timedelta(random.integers(1, 40, len(days)), "D")
    of_line = np.repeat(np.arange(len(days)), random.integers(1, 4, len(days)))
    return frames(
        customer={"customer_id": range(1, size + 1), "region": random.choice(["north", "south"], size)},
        invoice={
            "invoice_id": 1000 + np.arange(len(days)),
            "customer_id": customers,
            "placed": placed,
            "paid_at": paid,
        },
        line={
            "invoice_id": 1000 + of_line,
            "quantity": random.integers(1, 6, len(of_line)),
            "price": random.integers(100, 900, len(of_line)) / 100,
            "aisle": random.choice(["tea", "jam", "rye"], len(of_line)),
        },
    )


def accuracy(predictions, truth):
    return (predictions["prediction"].to_numpy() == truth[predictions["id"]].to_numpy()).mean()


def floor(setting, method):
    """The error of the best classifier that sees what the method sees of the first paper's X, Y and L."""
    unseen = {"ic": (2,), "drn": (0, 1)}.get(method, ())
    return 1 - probabilities(setting).sum(axis=unseen).max(axis=-1).sum()


def able_to(*abilities, among=METHODS):
    """The names of the methods, or learners, that are registered with all of these abilities."""
    return [name for name, registration in among.items() if registration.abilities >= set(abilities)]
