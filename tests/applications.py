"""A shop's application, played forward. It overwrites columns as real ones do, under names that mean nothing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

START = pd.Timestamp("2021-01-04")
PRODUCTS = 40
ACTIVE_DAYS = 90


def dates(days):
    return START + pd.to_timedelta(np.asarray(days, float), "D")


def numbered(columns):
    table = pd.DataFrame(columns).reset_index(drop=True)
    table.insert(0, "id", table.index + 1)
    return table


class Application:
    """Customers who join, order at a rate of their own and leave. Its tables hold what is known on day `today`."""

    def __init__(self, seed, customers=1000, today=420, window=30, joining="steadily", season=0.0):
        self.random = random = np.random.default_rng(seed)
        self.today = today
        self.window = window
        share_of_time = {"steadily": random.random(customers), "faster": random.random(customers) ** 0.5}
        self.joins = (
            np.floor(share_of_time[joining] * (today + 100) - 100) if joining != "never" else np.full(customers, -9.0)
        )
        # More of the later customers are on trial, which is drift and no leak.
        on_trial = random.random(customers) < 0.2 + 0.3 * np.clip(self.joins / today, 0, 1)
        lifetime = random.exponential(np.where(on_trial, 60, 900 if joining == "never" else 400))
        self.leaves = self.joins + 10 + np.floor(lifetime)
        pace = random.gamma(2.5, 0.03, customers)
        self.basket = random.lognormal(0, 0.5, customers)

        day = np.arange(today + window)
        self.by_season = 1 + season * np.sin(2 * np.pi * (day / 365 + random.random()))
        is_here = (self.joins[:, None] <= day) & (day < self.leaves[:, None])
        self.rate = pace[:, None] * is_here * self.by_season
        self.customer = numbered(
            {
                "joined": dates(self.joins),
                "region": random.choice(["north", "south", "east"], customers),
                "plan": np.where(on_trial, "trial", "full"),
                "size": (100 * pace * random.lognormal(0, 0.3, customers)).round(1),
            }
        )
        price = random.lognormal(3, 0.4, PRODUCTS).round(2)
        self.product = numbered({"price": price, "line": random.choice(["tea", "jam", "rye"], PRODUCTS)})
        who, when = self._draw(self.rate)
        product = random.integers(PRODUCTS, size=len(who))
        amount = price[product] * self.basket[who] * random.gamma(9, 1 / 9, len(who))
        orders = numbered({"customer_id": who + 1, "product_id": product + 1, "day": when, "amount": amount.round(2)})
        self.orders = orders[orders.day < today]
        self.next_orders = orders[orders.day >= today]
        who, when = self._draw(self.rate[:, :today] * 1.5)
        self.visits = numbered({"customer_id": who + 1, "day": when, "pages": random.integers(1, 12, len(who))})

    def _draw(self, rate):
        counts = self.random.poisson(rate).T
        when, who = (np.repeat(axis, counts[counts > 0]) for axis in np.nonzero(counts))
        return who, when

    @property
    def chance_of_churn(self):
        """Each customer's true chance of no order in the next window, by id."""
        return pd.Series(np.exp(-self.rate[:, self.today :].sum(axis=1)), self.customer.id)

    def clean(self, *, visits=False):
        """Return the tables with only what never changes."""
        tables = {"customer": self.customer, "product": self.product, "order": dated(self.orders)}
        return tables | {"visit": dated(self.visits)} if visits else tables

    def live(self, kinds, *, visits=False):
        """Return the tables with some kinds of STATES. Each is the column or the table of its name."""
        tables = self.clean(visits=visits)
        for kind in kinds:
            table, make = STATES[kind]
            if table is None:
                tables[kind] = make(self)
            else:
                tables[table] = tables[table].assign(**{kind: np.asarray(make(self))})
        return tables

    def of_customers(self, column, function, since=None):
        """Sum up each customer's orders, or those of the last days."""
        orders = self.orders if since is None else self.orders[self.orders.day >= self.today - since]
        return orders.groupby("customer_id")[column].agg(function).reindex(self.customer.id)

    def idle_days(self):
        return self.today - self.of_customers("day", "max")

    def noise(self, deviation):
        return self.random.normal(0, deviation, len(self.customer))

    def rollup(self, period):
        start = dates(self.orders.day).to_period(period).start_time
        sums = self.orders.groupby(["customer_id", start.rename("period")]).amount.agg(orders="size", spend="sum")
        return numbered(sums.round(2).reset_index())


def dated(events):
    return events.assign(day=dates(events.day)).rename(columns={"day": "date"})


def _score(app):
    """A model's score of each customer, which is computed again every night."""
    recent = app.of_customers("day", "size", since=60).fillna(0)
    return (np.log1p(recent) - app.idle_days().fillna(90).clip(upper=90) / 40 + app.noise(0.3)).round(2)


def _segment(app):
    recency = pd.qcut(app.idle_days().rank(method="first"), 3, labels=list("abc")).astype(str)
    frequency = pd.qcut(app.of_customers("day", "size").rank(method="first"), 3, labels=list("xyz")).astype(str)
    return recency + frequency


def _last_seen(app):
    return dates(np.minimum(app.leaves, app.today) - 1 - np.minimum(app.random.geometric(0.3, len(app.leaves)), 8))


def _only_the_last_order(app):
    last = app.orders.drop_duplicates("customer_id", keep="last")
    return numbered({"customer_id": last.customer_id, "date": dates(last.day), "amount": last.amount})


def _touched(app):
    """An order is touched again when its customer places the next one."""
    return dates(app.orders.groupby("customer_id").day.shift(-1).fillna(app.orders.day))


def _open_carts(app):
    """A cart is deleted when its customer leaves."""
    here = app.customer.id[(app.leaves > app.today) & (app.random.random(len(app.leaves)) < 0.7)]
    return numbered({"customer_id": here, "items": app.random.integers(1, 6, len(here))})


# What an application keeps up to date: the table that has it as a column, or None for a table, and its values.
STATES = {
    "order_count": ("customer", lambda app: app.of_customers("day", "size").fillna(0)),
    "spend": ("customer", lambda app: app.of_customers("amount", "sum").fillna(0).round(2)),
    "mean_basket": ("customer", lambda app: app.of_customers("amount", "mean").round(2)),
    "recent_spend": ("customer", lambda app: app.of_customers("amount", "sum", since=45).fillna(0).round(2)),
    "points": ("customer", lambda app: (app.of_customers("amount", "sum").fillna(0) * np.exp(app.noise(0.2))).round()),
    "tier": ("customer", lambda app: pd.qcut(app.of_customers("amount", "sum"), 4, labels=list("dcba"))),
    "segment": ("customer", _segment),
    "score": ("customer", _score),
    "last_order": ("customer", lambda app: dates(app.of_customers("day", "max"))),
    "idle_days": ("customer", Application.idle_days),
    "last_seen": ("customer", _last_seen),
    "is_dormant": ("customer", lambda app: ~(app.idle_days() < 60)),
    "has_left": ("customer", lambda app: np.where(app.leaves < app.today, "k", "m")),
    "units_sold": ("product", lambda app: app.orders.groupby("product_id").size().reindex(app.product.id)),
    "days_to_next": ("order", lambda app: app.orders.groupby("customer_id").day.shift(-1) - app.orders.day),
    "is_latest": ("order", lambda app: ~app.orders.duplicated("customer_id", keep="last")),
    "customers_orders": ("order", lambda app: app.orders.groupby("customer_id").day.transform("size")),
    "touched": ("order", _touched),
    "by_month": (None, lambda app: app.rollup("M")),
    "by_quarter": (None, lambda app: app.rollup("Q")),
    "by_year": (None, lambda app: app.rollup("Y")),
    "voucher": (None, lambda app: numbered({"customer_id": app.orders.customer_id, "value": app.orders.id % 8 + 1})),
    "latest": (None, _only_the_last_order),
    "cart": (None, _open_carts),
}


def churn_labels(app):
    """Return a table of the active customers at each cutoff, as one would make it by hand for --time."""
    orders = app.orders
    parts = []
    for cutoff in range(app.today, 60, -app.window):
        active = np.unique(orders.customer_id[orders.day.between(cutoff - ACTIVE_DAYS, cutoff - 1)])
        stays = np.isin(active, orders.customer_id[orders.day.between(cutoff, cutoff + app.window - 1)])
        label = np.where(stays, "stays", "leaves") if cutoff < app.today else None
        parts.append(pd.DataFrame({"customer_id": active, "date": dates([cutoff] * len(active)), "label": label}))
    return numbered(pd.concat(parts))


def recorded_late(app, orders, most_days):
    """Return the orders that have been recorded by today, each up to so many days after its date."""
    recorded = orders.date + pd.to_timedelta(app.random.integers(0, most_days + 1, len(orders)), "D")
    return orders.assign(recorded=recorded)[recorded < dates(app.today)]


@dataclass(frozen=True)
class Renamed:
    """Some tables under random names, and the new name of each table and of each (table, column)."""

    tables: dict
    names: dict

    @classmethod
    def of(cls, tables, random):
        def name():
            return "".join(random.choice(list("bcdfghjklmpqrvwxz"), 6))

        names = {table: name() for table in tables}
        names |= {(table, column): name() for table, frame in tables.items() for column in frame}
        renamed = {
            names[table]: frame.rename(columns={column: names[table, column] for column in frame})
            for table, frame in tables.items()
        }
        return cls(renamed, names)

    def save(self, folder):
        """Write the tables, and a relpipe.toml that declares their keys and nothing else."""
        folder.mkdir(parents=True)
        lines = ["version = 1"]
        for table in (name for name in self.names if isinstance(name, str)):
            self.tables[self.names[table]].to_csv(folder / f"{self.names[table]}.csv", index=False)
            keys = ", ".join(
                f'{{ columns = ["{self.names[table, column]}"], references = "{self.names[parent]}" }}'
                for column, parent in (("customer_id", "customer"), ("product_id", "product"))
                if (table, column) in self.names
            )
            primary_key = self.names[table, "id"]
            lines += [f"[tables.{self.names[table]}]", f'primary_key = ["{primary_key}"]']
            lines.append(f"foreign_keys = [{keys}]")
        (folder / "relpipe.toml").write_text("\n".join(lines) + "\n")
        return folder
