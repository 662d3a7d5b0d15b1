"""fastText, with each job in a process of its own.

With fewer than ten threads it leaves part of its matrix uninitialised, and can die of a NaN. So it gets twelve, held to
one core, and is charged its CPU seconds.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.processes import CORES, Cost, JobFailed, measured

_TRAIN = """
import fasttext, json, sys
fasttext.train_supervised(sys.argv[1], verbose=0, **json.loads(sys.argv[3])).save_model(sys.argv[2])
"""
_TEST = "import fasttext, sys; print(fasttext.load_model(sys.argv[1]).test(sys.argv[2])[1])"
_PREDICT = """
import fasttext, sys
model = fasttext.load_model(sys.argv[1])
with open(sys.argv[2], encoding="utf-8") as texts, open(sys.argv[3], "w", encoding="utf-8") as output:
    while lines := texts.readlines(2**18):
        labels, shares = model.predict([line[:-1] for line in lines])
        output.writelines(f"{label[0][9:]},{share[0]:.4f}\\n" for label, share in zip(labels, shares))
"""


def settings(dim: int, epochs: int, rate: float, has_characters: bool, words: int = 2) -> dict:
    characters = {"minn": 3, "maxn": 5} if has_characters else {}
    return {"dim": dim, "epoch": epochs, "lr": rate, "wordNgrams": words, **characters, "bucket": 200_000, "thread": 12}


FOR_SHORT_TEXTS = [
    settings(*own, characters) for own in ((32, 50, 1.0), (64, 100, 0.5)) for characters in (True, False)
]
FOR_LONG_TEXTS = [settings(32, 25, 1.0, True, 1), settings(32, 100, 1.0, False), settings(32, 50, 1.0, False, 1)]


def described(own: dict) -> str:
    words, characters = "words" if own["wordNgrams"] == 1 else "word 1-2-grams", " and character 3-5-grams"
    return f"{words}{characters * ('minn' in own)}, {own['dim']} dimensions, {own['epoch']} epochs"


def write(path: Path, texts, labels=None) -> Path:
    """In lower case, and with punctuation set apart, as its tutorial advises."""
    lines = (" ".join(re.findall(r"\w+|\S", text.lower())) + "\n" for text in texts)
    if labels is not None:
        lines = (f"__label__{label} {line}" for label, line in zip(labels, lines, strict=True))
    with path.open("w", encoding="utf-8") as file:
        file.writelines(lines)
    return path


def _fit(data: Path, model: Path, own: dict, core: int) -> Cost | None:
    """None if it died of a NaN."""
    try:
        return measured(["-c", _TRAIN, data, model, json.dumps(own)], [core])
    except JobFailed as failure:
        if "NaN" not in str(failure):
            raise
        return None


def last_fit(data: Path, model: Path, own: dict) -> Cost:
    """Its threads race, so a fit that died may live if tried again. Only that one is charged."""
    for _ in range(3):
        if cost := _fit(data, model, own, CORES[-1]):
            return cost
    raise JobFailed(f"fastText died of a NaN three times, with {own}")


def evaluate(model: Path, data: Path, cores: list[int] = CORES[-1:]) -> Cost:
    """Its output is the accuracy."""
    return measured(["-c", _TEST, model, data], cores)


def accuracy(model: Path, data: Path) -> float:
    return float(evaluate(model, data, CORES).output)


def predict(model: Path, texts: Path, output: Path) -> Cost:
    return measured(["-c", _PREDICT, model, texts, output])


def tuned(rows, grid: list[dict], folder: Path) -> tuple[dict, float]:
    """The settings that do best on the first fifth of the shuffled `rows`, and the CPU seconds of trying them all."""
    held, rest = (
        write(folder / name, part.text, part.label)
        for name, part in (("held.txt", rows[: len(rows) // 5]), ("rest.txt", rows[len(rows) // 5 :]))
    )

    def trial(at: int) -> tuple[float, float]:
        cost = _fit(rest, folder / f"{at}.bin", grid[at], CORES[at % len(CORES)])
        return (accuracy(folder / f"{at}.bin", held), cost.cpu_seconds) if cost else (0.0, 0.0)

    with ThreadPoolExecutor(len(CORES)) as pool:
        scores, costs = zip(*pool.map(trial, range(len(grid))), strict=True)
    return grid[scores.index(max(scores))], sum(costs)
