"""The main job for rows on a Dask cluster."""

from functools import partial

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.out_of_core.in_parts import Origin, fit_in_parts, sample_rows, streamed_candidates
from manyclass.core.dask.cluster import connected
from manyclass.core.dask.collections import aligned_parts
from manyclass.core.model import Input
from manyclass.core.validation import seed_from
from manyclass.models.out_of_core.class_counts import ClassSample, count_classes, sample_of
from manyclass.models.out_of_core.on_cluster import ROWS_A_CLASS, SAMPLE_BYTES
from manyclass.models.out_of_core.tables import row_bytes, table_rows
from manyclass.runtime.pipeline import InputSchema
from manyclass.utils import progress
from manyclass.utils.memory import machine_memory
from manyclass.utils.parts import Parts
from manyclass.utils.threads import using_threads


def fit_on_cluster(
    model: AutoClassifier, X: Input, y: Input, sample_weight: Input, groups: Input, times: Input
) -> None:
    """Fit to Dask's collections, on the user's own client or else on threads."""
    streamed_candidates(model, on_disk=False)
    deadline = model.deadline()
    with connected(n_jobs=model.n_jobs) as client:
        columns = {"y": y, "sample_weight": sample_weight, "groups": groups, "times": times}
        parts = aligned_parts(client, partial(table_rows, seed_from(model.random_state), model.types), X, **columns)
        name = None if hasattr(y, "chunks") else getattr(y, "name", None)
        fit_to_parts(model, parts, Origin(InputSchema(name if isinstance(name, str) else None)), deadline)


def fit_to_parts(model: AutoClassifier, parts: Parts, origin: Origin, deadline: float) -> ClassSample:
    """Draw a sample of the parts, fit to them all, and return the sample."""
    progress.report("Drawing a sample")
    class_counts, memory_budget = count_classes(parts), machine_memory() // 2
    a_row = row_bytes(parts, class_counts.n_rows)
    usual, most = (sample_rows(own, a_row, len(class_counts.classes)) for own in (2 * SAMPLE_BYTES, memory_budget))
    sample = sample_of(parts, class_counts, min(max(usual, ROWS_A_CLASS * len(class_counts.classes)), most))
    with using_threads(model.n_jobs):
        fit_in_parts(model, parts, sample, origin, memory_budget, deadline)
    return sample
