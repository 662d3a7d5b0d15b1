"""Predicting a million texts.

`manyclass predict` with the model that `train` makes of banking77, from a file to a file of classes and probabilities.
fastText does the same job with the smallest model of its grid that has character n-grams; its texts are tokenised for
it beforehand. Each is a whole process on one core, and keeps the best of two runs. The texts are spliced from
banking77's training rows, so the accuracy is that on its test rows. Memory counts as constant if ten times the texts
add a tenth to it at most.
"""

import tempfile
from pathlib import Path

import manyclass as mc
from benchmarks.data import table
from benchmarks.generated import spliced_texts
from benchmarks.peers import fast_text
from benchmarks.processes import measured
from benchmarks.rows import Row
from benchmarks.trained import train_command

COUNTS, _MOST_MEGABYTES = (100_000, 1_000_000), 130


def run():
    train, test = table("banking77").sample(frac=1, random_state=0), table("banking77", "test")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model, peer, output = folder / "model", folder / "model.bin", folder / "output.csv"
        measured(train_command("banking77", model))
        data = fast_text.write(folder / "train.txt", train.text, train.label)
        fast_text.last_fit(data, peer, fast_text.FOR_SHORT_TEXTS[0])
        our_accuracy = mc.load(model).score(test[["text"]], test.label)
        peer_accuracy = fast_text.accuracy(peer, fast_text.write(folder / "test.txt", test.text, test.label))
        texts, peaks = spliced_texts(COUNTS[-1])[["text"]], []
        for count in COUNTS:
            texts[:count].to_csv(folder / "texts.csv", index=False)
            fast_text.write(folder / "texts.txt", texts.text[:count])
            ours, theirs = [], []
            for _ in range(2):
                ours.append(measured(["-m", "manyclass", "predict", model, folder / "texts.csv", "-o", output]))
                assert output.read_bytes().count(b"\n") == count + 1
                theirs.append(fast_text.predict(peer, folder / "texts.txt", output))
                assert output.read_bytes().count(b"\n") == count
            row = Row(f"{count:,} texts", min(ours).side(our_accuracy), min(theirs).side(peer_accuracy), "fastText")
            peaks.append(row.ours.megabytes)
            row.aiming(1.5 if count == COUNTS[0] else 2)
            row.targets[f"{_MOST_MEGABYTES} MB"] = peaks[-1] <= _MOST_MEGABYTES
            if count == COUNTS[-1]:
                row.targets["constant memory"] = peaks[-1] <= 1.1 * peaks[0]
            yield row
