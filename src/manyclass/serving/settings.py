"""A server's settings, and the limits on a request. `docs/deploying.md` lists the same figures."""

from dataclasses import dataclass, field
from pathlib import Path

from manyclass.workflows.options import NO_DECISIONS, DecisionFlags

TOKEN_VARIABLE = "MANYCLASS_TOKEN"
MAX_BODY_BYTES = 8_000_000
MAX_ROWS, MAX_PROBABILITIES, MAX_RANKS = 10_000, 2**22, 2**19  # the last two are rows times classes, and times top


@dataclass(frozen=True)
class Settings:
    """All that a worker needs. Several workers add up their metrics in the `shared_folder`."""

    model_path: Path
    top: int = 1
    decisions: DecisionFlags = NO_DECISIONS
    embeddings: str | None = None
    n_jobs: int | None = None
    token: str = field(default="", repr=False)
    shared_folder: Path | None = None
