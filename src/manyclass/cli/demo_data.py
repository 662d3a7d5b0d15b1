"""The demo's data: invented expense claims, and scikit-learn's digits."""

from datetime import date, timedelta

import numpy as np
import polars as pl

# For each account: its usual amount, payment and month, and phrases for the note.
_ACCOUNTS = {
    "flights": (420, "company card", 5, "return flight, airport fee, seat upgrade, extra bag"),
    "hotels": (260, "company card", 5, "two nights, late checkout, room with breakfast, city tax"),
    "taxis": (35, "cash", 11, "airport ride, late ride home, cab to the hotel, station transfer"),
    "meals": (45, "own card", 12, "team lunch, client dinner, breakfast at the hotel, coffee"),
    "software": (120, "transfer", 1, "annual licence, monthly plan, extra seat, storage upgrade"),
    "hardware": (600, "transfer", 3, "new laptop, second monitor, storage drive, spare keyboard"),
    "training": (800, "own card", 9, "online course, conference ticket, exam fee, team workshop"),
    "supplies": (25, "cash", 9, "printer paper, coffee filters, pens and folders, spare cable"),
}
_PURPOSES = ["for the sales trip", "for a new hire", "as agreed", "see receipt", "for the Lisbon office", "urgent"]
_MISSING = 0.15


def expenses(n_rows: int = 800, seed: int = 0) -> pl.DataFrame:
    """Generate claims with a date, a number, a category and a short text. No one column gives the account away."""
    random, payments = np.random.default_rng(seed), sorted({payment for _, payment, _, _ in _ACCOUNTS.values()})
    rows = []
    for account in random.choice(list(_ACCOUNTS), n_rows).tolist():
        amount, payment, month, phrases = _ACCOUNTS[account]
        item = random.choice(phrases.split(", ")) if random.random() < 0.8 else "invoice"
        cells = {
            "amount": round(random.lognormal(np.log(amount), 0.6), 2),
            "paid by": payment if random.random() < 0.6 else str(random.choice(payments)),
            "note": f"{item}, {random.choice(_PURPOSES)}",
        }
        day = date(int(random.integers(2021, 2026)), month, 15) + timedelta(round(random.normal(0, 60)))
        kept = {name: None if random.random() < _MISSING else cell for name, cell in cells.items()}
        rows.append({"date": day, **kept, "account": account})
    return pl.DataFrame(rows)


def digits() -> pl.DataFrame:
    from sklearn.datasets import load_digits

    found = load_digits()
    return pl.DataFrame(found.data.astype(int), schema=found.feature_names).with_columns(digit=found.target)
