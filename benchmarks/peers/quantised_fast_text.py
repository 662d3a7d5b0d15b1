"""python quantised_fast_text.py TRAIN TEST BYTES SETTINGS prints the accuracy and size of a quantised model that fits.

Each fit gets a process of its own, since the library can die of a NaN.
"""

import json
import sys
import tempfile
from pathlib import Path

import fasttext


def main(train, test, max_bytes, settings):
    settings = json.loads(settings)
    with tempfile.TemporaryDirectory() as folder:
        whole, small, cutoff = f"{folder}/whole", f"{folder}/small", int(max_bytes) // (settings["dim"] // 2 + 9)
        fasttext.train_supervised(train, verbose=0, **settings).save_model(whole)
        while True:
            model = fasttext.load_model(whole)
            model.quantize(train, cutoff=cutoff, retrain=True, qnorm=True, thread=settings["thread"], verbose=0)
            model.save_model(small)
            if (size := Path(small).stat().st_size) <= int(max_bytes):
                break
            cutoff = int(0.95 * cutoff * int(max_bytes) / size)
    print(json.dumps({"accuracy": model.test(test)[1], "bytes": size}))


if __name__ == "__main__":
    main(*sys.argv[1:])
