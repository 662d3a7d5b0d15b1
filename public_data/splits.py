"""Our own split, for sets that have no published one."""

import pandas as pd
from sklearn.model_selection import train_test_split

_FEWEST_ROWS = 4


def stratified(table: pd.DataFrame, test_share: float) -> dict[str, pd.DataFrame]:
    """Classes with too few rows to be in both parts are left out."""
    kept = table[table.groupby("label").label.transform("size") >= _FEWEST_ROWS]
    train, test = train_test_split(kept, test_size=test_share, stratify=kept.label, random_state=0)
    return {"train.csv.gz": train, "test.csv.gz": test}
