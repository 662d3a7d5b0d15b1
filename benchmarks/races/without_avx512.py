"""Without AVX-512.

Each row is the narrowest result of another race, run with AVX2 at most. On a processor that has AVX-512, it is
switched off for Numba, NumPy, OpenBLAS and MKL, and the races run again; the oneDAL library of scikit-learn-intelex may
still use it. On any other processor, these are the ordinary races' own records from it.
"""

import shutil
import tempfile

from benchmarks import contents, records
from benchmarks.machine import instructions, this_machine
from benchmarks.rows import CannotRun, Row, Side
from benchmarks.running import run_apart

RACES = ["whole_job", "sparse_softmax", "dense_softmax", "one_vs_all"]
AVX2_AT_MOST = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def run():
    for race in RACES:
        record = _run_narrower(race) if instructions() == "AVX-512" else _taken_here(race)
        row = min((row for row in record.rows if row.peer_name and row.faster), key=lambda row: row.faster)
        title = contents.title_and_method(race)[0]
        yield Row(
            ", ".join(filter(None, [row.data, row.job])),
            Side(row.ours.seconds),
            Side(row.peer.seconds),
            row.peer_name,
            job=title,
        ).aiming(1)


def _taken_here(race):
    record, here = records.read(race), this_machine()
    if not record or any(record.machine[key] != here[key] for key in ("processor", "instructions")):
        raise CannotRun(f"this processor has no AVX-512 to switch off, so run {race} on it first")
    return record


def _run_narrower(race):
    with tempfile.TemporaryDirectory() as folder:
        for path in records.folder().glob(f"{race}.json"):  # for its winners
            shutil.copy(path, folder)
        if not run_apart(race, MANYCLASS_RESULTS=folder, **AVX2_AT_MOST):
            raise CannotRun(f"{race} did not finish")
        return records.read(race, folder)
