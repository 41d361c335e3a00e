"""A synthetic shop: customers, their invoices and lines, and products."""

from datetime import date, timedelta
from typing import Any

import numpy as np

from relpipe._demo.files import Rows

TABLE = "customer"
CHURN: dict[str, Any] = {"events": "invoice", "outcome": "count(*) = 0", "within": "60d", "active": "90d"}

_CUSTOMERS, _PRODUCTS, _DAYS = 800, 40, 540
_OPENING = date(2024, 1, 8)
_COUNTRIES = ("France", "Germany", "Spain", "Sweden")
_CATEGORIES = ("coffee", "tea", "mugs", "gifts")


def tables(seed: int) -> dict[str, Rows]:
    """Generate the tables. Customers buy at a pace of their own, and may leave, above all after a late delivery."""
    random = np.random.default_rng(seed)
    prices = (np.exp(random.normal(2.2, 0.6, _PRODUCTS)) * 2).round() / 2 + 0.5
    customers: list[tuple[object, ...]] = [("customer_id", "country", "segment", "signed_up")]
    visits = []
    for customer in range(1, _CUSTOMERS + 1):
        is_trade, day = random.random() < 0.25, int(random.integers(_DAYS - 20))
        pace, size = np.exp(random.normal(2.6 if is_trade else 3.2, 0.45)), 4.0 if is_trade else 0.7
        customers.append((customer, random.choice(_COUNTRIES), "trade" if is_trade else "home", _date(day)))
        while day < _DAYS:
            is_late = random.random() < 0.15
            visits.append((day, customer, "late" if is_late else "on time", size))
            stays = random.random() > (0.5 if is_late else 0.02 if is_trade else 0.06)
            day += 1 + int(random.gamma(4, pace / 4)) if stays else _DAYS
    invoices: list[tuple[object, ...]] = [("invoice_id", "customer_id", "date", "delivery")]
    lines: list[tuple[object, ...]] = [("invoice_id", "product_id", "quantity", "unit_price")]
    for invoice, (day, customer, delivery, size) in enumerate(sorted(visits), start=10_001):
        invoices.append((invoice, customer, _date(day), delivery))
        for product in np.sort(random.choice(_PRODUCTS, 1 + random.binomial(4, 0.3), replace=False)):
            lines.append((invoice, product + 1, 1 + random.poisson(size), prices[product]))
    products = [(at + 1, _CATEGORIES[at % len(_CATEGORIES)]) for at in range(_PRODUCTS)]
    return {
        "customer": customers,
        "invoice": invoices,
        "line": lines,
        "product": [("product_id", "category"), *products],
    }


def _date(day: int) -> str:
    return (_OPENING + timedelta(day)).isoformat()
