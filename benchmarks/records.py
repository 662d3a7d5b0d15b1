"""Each race's last results, as JSON. MANYCLASS_RESULTS names another folder for them, and for their page."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.rows import Row, Side

COMMITTED = Path(__file__).parent / "results"


@dataclass
class Record:
    machine: dict
    rows: list[Row]
    minutes: float | None = None
    winners: dict[str, dict] = field(default_factory=dict)


def folder() -> Path:
    return Path(os.environ.get("MANYCLASS_RESULTS") or COMMITTED)


def read(race: str, source: str | None = None) -> Record | None:
    if not (path := Path(source or folder()) / f"{race}.json").exists():
        return None
    found = json.loads(path.read_text(encoding="utf-8"))
    rows = [Row(**row | {side: Side(**row.get(side, {})) for side in ("ours", "peer")}) for row in found.pop("rows")]
    return Record(rows=rows, **found)


def write(race: str, record: Record) -> None:
    """A row to a line, without its empty fields. The old record stays until the new one is whole."""
    head = asdict(record, dict_factory=_filled)
    rows = ",\n".join(f"  {json.dumps(row, ensure_ascii=False)}" for row in head.pop("rows"))
    fields = "".join(f' "{key}": {json.dumps(value, ensure_ascii=False)},\n' for key, value in head.items())
    folder().mkdir(parents=True, exist_ok=True)
    draft = folder() / f"{race}.draft"
    draft.write_text(f'{{\n{fields} "rows": [\n{rows}\n ]\n}}\n', encoding="utf-8")
    draft.replace(draft.with_suffix(".json"))


def _filled(fields: list[tuple]) -> dict:
    return {key: float(f"{value:.6g}") if isinstance(value, float) else value for key, value in fields if _says(value)}


def _says(value) -> bool:
    return value is not None and value is not False and value not in ("", {})
