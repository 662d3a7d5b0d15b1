"""Sets with several labels a row, from Mulan's ARFF files. An XML file says which attributes are the labels."""

from xml.etree import ElementTree

import arff
import numpy as np
import pandas as pd

from public_data.files import Files


def _labels(header: bytes) -> list[str]:
    return [node.attrib["name"] for node in ElementTree.fromstring(header)]


def numbers(train: bytes, test: bytes, header: bytes) -> Files:
    labels = _labels(header)

    def table(content: bytes) -> pd.DataFrame:
        parsed = arff.loads(content.decode())
        cells = pd.DataFrame(parsed["data"], columns=[name for name, _ in parsed["attributes"]])
        lists = ["|".join(np.compress(flags == "1", labels)) for flags in cells[labels].to_numpy()]
        return pd.DataFrame({"label": lists}).join(cells.drop(columns=labels).map(np.format_float_positional, trim="-"))

    return {"train.csv.gz": table(train), "test.csv.gz": table(test)}


def words(train: bytes, test: bytes, header: bytes) -> Files:
    """The features say which words occur, so a row's text lists those."""
    places = {label: place for place, label in enumerate(_labels(header))}

    def table(content: bytes) -> pd.DataFrame:
        parsed = arff.loads(content.decode(), return_type=arff.LOD)
        names = [name for name, _ in parsed["attributes"]]
        rows = [[names[column] for column in sorted(row) if row[column] == "1"] for row in parsed["data"]]
        return pd.DataFrame(
            {
                "label": ["|".join(sorted(places.keys() & row, key=places.get)) for row in rows],
                "text": [" ".join(name for name in row if name not in places) for row in rows],
            }
        )

    return {"train.csv.gz": table(train), "test.csv.gz": table(test)}
