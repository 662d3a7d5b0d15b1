"""python -m tests.fuzz.run TARGET [libFuzzer's flags] feeds a reader, or `load`, until it fails or time is up."""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

_INSTRUMENTED = "io data format features core"
_OWN_PARSERS = "arff.reader conll csv.reader csv.fast_path fasttext json.reader libsvm.reader numpy.reader"


def main(target, *flags):
    if target != "load":  # any reader's bytes may be taken for a format that has kernels
        os.environ["NUMBA_DISABLE_JIT"] = "1"  # so the fuzzer sees the kernels' branches, and indices are checked
    import atheris

    with atheris.instrument_imports(include=[f"manyclass.{own}" for own in _INSTRUMENTED.split()]):
        for reader in _OWN_PARSERS.split():
            import_module(f"manyclass.io.readers.{reader}")
        from tests.fuzz.models import load_anything
        from tests.fuzz.readers import SEEDS, read_anything, read_both_ways

    with tempfile.TemporaryDirectory() as folder:
        path, corpus = Path(folder) / "data", Path(folder) / "corpus"
        corpus.mkdir()
        for number, seed in enumerate(
            [os.urandom(48) for _ in range(300)] if target == "load" else SEEDS[target.replace("fast_path", "csv")]
        ):
            (corpus / str(number)).write_bytes(seed)

        def one(content):
            if target == "fast_path":
                careful, fast = read_both_ways(content, path)
                assert careful == fast
            else:
                load_anything(content, path) if target == "load" else read_anything(target, content, path)

        limits = ["-max_total_time=600", "-rss_limit_mb=2048", f"-timeout={60 if target == 'load' else 10}"]
        atheris.Setup([sys.argv[0], *limits, *flags, str(corpus)], one)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
