"""Whole processes: their time and their peak memory. Needs Linux."""

import json
import os
import subprocess
import sys
from typing import NamedTuple

from benchmarks.rows import Side

CORES = sorted(os.sched_getaffinity(0))

# A child's peak counts from its parent's size, so a small process stands between this large one and the job.
_MEASURE = """
import json, os, resource, subprocess, sys, time
os.sched_setaffinity(0, json.loads(sys.argv[1]))
started = time.perf_counter()
done = subprocess.run(sys.argv[2:], stdout=subprocess.PIPE, text=True)
elapsed, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([elapsed, used.ru_utime + used.ru_stime, used.ru_maxrss / 2**10, done.stdout]))
sys.exit(done.returncode != 0)
"""


class JobFailed(Exception):
    pass


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str

    def side(self, accuracy: float | None = None) -> Side:
        return Side(self.seconds, accuracy, self.megabytes)


def measured(arguments, cores=CORES[-1:], **environment) -> Cost:
    """Of one Python process, which by default is held to one core."""
    command = [sys.executable, "-S", "-c", _MEASURE, json.dumps(cores), sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise JobFailed(f"python {' '.join(map(str, arguments))}\n{done.stderr}")
    return Cost(*json.loads(done.stdout))
