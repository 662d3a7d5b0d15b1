"""One set, from its origin to its folder. The folder appears whole and checked, or not at all."""

import tempfile
from pathlib import Path

from public_data.catalogue import SETS
from public_data.download import address, download
from public_data.errors import FetchError
from public_data.expected import EXPECTED
from public_data.files import Files, Summary, summary_of, write


def is_there(name: str, into: Path) -> bool:
    folder = into / name
    if not folder.exists():
        return False
    if missing := [file for file in EXPECTED[name] if not (folder / file).is_file()]:
        raise FetchError(f"{folder} exists, but lacks {', '.join(missing)}. Move it away, and run the command again.")
    return True


def fetch(name: str, into: Path, mirror: str | None) -> list[str]:
    """Returns the files that have the expected counts, but other content."""
    try:
        into.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{name}-", dir=into) as scratch:
            draft = Path(scratch) / name
            draft.mkdir()
            for file, content in _prepared(name, mirror).items():
                write(content, draft / file)
            unlike = [file for file, expected in EXPECTED[name].items() if not _matches(draft / file, expected)]
            draft.rename(into / name)
    except OSError as error:
        raise FetchError(
            f"Cannot write in {into}: {error.strerror}. Name a writable folder with free space, with --into."
        ) from error
    return unlike


def _prepared(name: str, mirror: str | None) -> Files:
    urls = [address(source, mirror) for source in SETS[name].sources]
    contents = [download(url) for url in urls]
    try:
        return SETS[name].prepare(*contents)
    except Exception as error:  # each format's library has errors of its own
        raise FetchError(
            f"What came from {' and '.join(urls)} is damaged, or is another file ({type(error).__name__}: {error}). "
            "Check that no proxy or mirror answers in the origin's place, and run the command again."
        ) from error


def _matches(path: Path, expected: Summary) -> bool:
    found = summary_of(path)
    if (found.rows, found.classes) != (expected.rows, expected.classes):
        raise FetchError(
            f"{path.name} came to {_counts(found)}, not {_counts(expected)}, so the set was not kept. "
            "The server has another version of it; name one that has the pinned version with --mirror."
        )
    return found.digest == expected.digest


def _counts(summary: Summary) -> str:
    return f"{summary.rows:,} rows" + ("" if summary.classes is None else f" of {summary.classes:,} classes")
