"""Made-up data on which a careless promise breaks. Each function fits a model, and draws its next rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import manyclass as mc

TRAINED, NEW = 1500, 4000
_TOPICS = {"card": "card lost stolen blocked", "pin": "pin code forgot reset", "loan": "loan rate borrow credit"}


class Draw(NamedTuple):
    """`estimate` is the place in `estimates_` of the one that is for such `rows`, if any is."""

    model: mc.AutoClassifier
    rows: pd.DataFrame
    estimate: int | None = 0


def fitted(rows, estimator="logistic", **options):
    params = {"C": 1} if estimator == "logistic" else None
    return mc.AutoClassifier(estimator, params=params, n_jobs=1).fit(rows.drop(columns="label"), rows.label, **options)


def points(random, count, shift=0.0):
    """Two numbers, of which `a` tells the class but for some noise. `shift` moves the boundary."""
    a, b = random.normal(size=(2, count))
    return pd.DataFrame(
        {"a": a, "b": b, "label": np.where(a + shift + 0.3 * random.normal(size=count) > 0, "up", "down")}
    )


def texts(random, count, noise=0.01):
    labels = random.choice(list(_TOPICS), count)
    fillers = random.integers(3000, size=(count, 5))
    rows = [
        " ".join([*random.choice(_TOPICS[label].split(), 2), *(f"w{number}" for number in own)])
        for label, own in zip(labels, fillers, strict=True)
    ]
    labels = np.where(random.random(count) < noise, random.choice(list(_TOPICS), count), labels)
    return pd.DataFrame({"text": rows, "label": labels})


def grouped(random, n_groups, count, first=0):
    """One customer in twelve gives the opposite labels."""
    rows, group = points(random, count), random.integers(n_groups, size=count)
    is_flipped = (random.random(n_groups) < 1 / 12)[group]
    labels = np.where((rows.a > 0) ^ is_flipped, "up", "down")
    return rows.assign(a=rows.a + np.sign(rows.a), label=labels, customer=[f"C{first + own}" for own in group])


def dated(rows, days):
    return rows.assign(date=pd.Timestamp("2025-01-01") + pd.to_timedelta(days, "D"))


def ordinary_rows(random):
    return Draw(fitted(points(random, TRAINED)), points(random, NEW))


def later_rows_without_drift(random):
    rows = dated(points(random, TRAINED), random.integers(330, size=TRAINED))
    return Draw(fitted(rows), dated(points(random, NEW), random.integers(330, 440, NEW)), 1)


def later_rows_that_drift(random):
    phase, pace, reach = random.uniform(0, 2 * np.pi), random.uniform(20, 100), random.uniform(0, 3)

    def draw(days):
        return dated(points(random, len(days), reach * np.sin(phase + days / pace)), days)

    return Draw(fitted(draw(random.integers(330, size=TRAINED))), draw(random.integers(330, 440, NEW)), None)


def one_frequent_text(random):
    purity = random.uniform(0.7, 1)

    def draw(count):
        rows, is_common = texts(random, count), random.random(count) < 0.3
        rows.loc[is_common, "text"] = "my card is blocked please help"
        rows.loc[is_common, "label"] = np.where(random.random(is_common.sum()) < purity, "card", "pin")
        return rows

    return Draw(fitted(draw(TRAINED)), draw(NEW))


def near_copies_of_numbers(random):
    rows = pd.concat([points(random, TRAINED // 5)] * 5)
    rows[["a", "b"]] += 0.001 * random.normal(size=(len(rows), 2))
    return Draw(fitted(rows, "neighbors"), points(random, NEW))


def a_counter_in_a_sorted_file(random):
    rows, numbers = points(random, TRAINED).sort_values("label"), np.cumsum(random.integers(1, 6, TRAINED + NEW))
    return Draw(fitted(rows.assign(c=numbers[:TRAINED])), points(random, NEW).assign(c=numbers[TRAINED:]))


def new_customers(random):
    return Draw(fitted(grouped(random, 40, TRAINED)), grouped(random, NEW, NEW, first=40), 1)


def twenty_named_groups(random):
    rows = grouped(random, 20, TRAINED)
    return Draw(fitted(rows.drop(columns="customer"), groups=rows.customer), grouped(random, NEW, NEW))


def groups_and_times_together(random):
    rows = points(random, 2 * TRAINED)
    model = fitted(rows, groups=random.integers(600, size=len(rows)), times=np.arange(len(rows)))
    return Draw(model, points(random, NEW))


def another_unit(random):
    rows = points(random, NEW)
    rows.loc[::2, "b"] = 100 * (rows.b[::2] + 5)
    return Draw(fitted(points(random, TRAINED)), rows, None)


def empty_cells(random):
    rows = points(random, NEW, shift=1)
    rows.loc[::2, "a"] = np.nan
    return Draw(fitted(points(random, TRAINED, shift=1)), rows, None)


def an_unseen_category(random):
    rows = pd.concat([points(random, NEW // 2).assign(site="north"), points(random, NEW // 2, 2).assign(site="west")])
    return Draw(fitted(points(random, TRAINED).assign(site=random.choice(["north", "south"], TRAINED))), rows, None)


def validation_rows_unlike_training(random):
    validation = points(random, TRAINED, shift=0.5)
    model = fitted(points(random, TRAINED), X_val=validation.drop(columns="label"), y_val=validation.label)
    return Draw(model, points(random, NEW, shift=0.5))


def _calibrated(model, rows, **options):
    return model.calibrate(rows.drop(columns="label"), rows.label, **options)


def calibrating_on_old_and_new_rows(random):
    old = texts(random, 600, noise=0.1)
    return Draw(
        _calibrated(fitted(old), pd.concat([old, texts(random, 200, noise=0.1)])), texts(random, NEW, noise=0.1)
    )


def calibrating_on_twenty_rows_repeated(random):
    return Draw(_calibrated(fitted(points(random, 300)), pd.concat([points(random, 20)] * 40)), points(random, NEW))


def calibrating_on_twenty_groups(random):
    model, rows = fitted(grouped(random, 300, 300).drop(columns="customer")), grouped(random, 20, TRAINED)
    return Draw(_calibrated(model, rows, groups=rows.customer), grouped(random, NEW, NEW))


SITUATIONS = [
    ordinary_rows,
    later_rows_without_drift,
    later_rows_that_drift,
    one_frequent_text,
    near_copies_of_numbers,
    a_counter_in_a_sorted_file,
    new_customers,
    twenty_named_groups,
    groups_and_times_together,
    another_unit,
    empty_cells,
    an_unseen_category,
    validation_rows_unlike_training,
    calibrating_on_old_and_new_rows,
    calibrating_on_twenty_rows_repeated,
    calibrating_on_twenty_groups,
]
