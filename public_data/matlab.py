"""Sets from MATLAB's files."""

import io
from string import ascii_lowercase, ascii_uppercase

import numpy as np
import pandas as pd
from scipy.io import loadmat

from public_data.files import Files

_SIDE, _TRAINING_STRIDE = 32, 9


def _variables(content: bytes) -> dict:
    return loadmat(io.BytesIO(content), squeeze_me=True, struct_as_record=False)


def ocr(content: bytes) -> Files:
    """A word has its fold, its letters counted from 0, and a picture of 16 rows by 8 for each."""
    words = _variables(content)["dataset"]
    letters = [
        (word_id, position, int(word.fold), ascii_lowercase[int(code)])
        for word_id, word in enumerate(words, 1)
        for position, code in enumerate(word.word, 1)
    ]
    pixels = np.array([picture.ravel() for word in words for picture in word.pixels], np.uint8)
    table = pd.DataFrame(letters, columns=["word_id", "position", "fold", "label"])
    return {"all.csv.gz": table.join(pd.DataFrame(pixels).add_prefix("p"))}


def isolet1(content: bytes) -> Files:
    variables = _variables(content)
    table = pd.DataFrame(variables["X"]).rename(columns=lambda column: f"f{column + 1}")
    table.insert(0, "label", [ascii_uppercase[int(code) - 1] for code in variables["Y"]])
    return {"all.csv.xz": table}


def coil20(content: bytes) -> Files:
    """A row of X is a picture, column by column, in shades from 0 to 1. An object's views are in order of angle."""
    variables = _variables(content)
    shades = np.round(255 * variables["X"]).astype(np.uint8).reshape(-1, _SIDE, _SIDE).transpose(0, 2, 1)
    pictures = {
        f"{'test' if view % _TRAINING_STRIDE else 'train'}/object_{int(code):02}/view_{view:02}.png": pixels
        for code in np.unique(variables["Y"])
        for view, pixels in enumerate(shades[variables["Y"] == code])
    }
    return {"images.tar.gz": pictures}
