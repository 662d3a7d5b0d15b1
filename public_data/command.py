"""The command line: which sets, where to, and what is said of each."""

import argparse
import os
import sys
from pathlib import Path

from public_data.catalogue import SETS
from public_data.errors import FetchError
from public_data.fetching import fetch, is_there


def parsed(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m public_data", description="Fetch and prepare public data sets.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(SETS)}; by default, all")
    parser.add_argument(
        "--into",
        type=Path,
        default=os.environ.get("MANYCLASS_DATA") or "data",
        metavar="FOLDER",
        help="where each set gets its subfolder; by default $MANYCLASS_DATA, or else data",
    )
    parser.add_argument("--mirror", metavar="URL", help="fetch from URL/HOST/PATH in place of https://HOST/PATH")
    options = parser.parse_intermixed_args(arguments)
    if unknown := [name for name in options.names if name not in SETS]:
        parser.error(f'there is no set "{unknown[0]}". Choose from {", ".join(SETS)}.')
    return options


def run(arguments: list[str]) -> int:
    """Goes on past a set that fails, and returns the exit status."""
    options, failed = parsed(arguments), []
    for name in options.names or SETS:
        try:
            _provide(name, options.into, options.mirror)
        except FetchError as error:
            print(f"Error: {name}: {error}", file=sys.stderr)
            failed.append(name)
    if failed:
        print(f"Not fetched: {', '.join(failed)}.", file=sys.stderr)
    return int(bool(failed))


def _provide(name: str, into: Path, mirror: str | None) -> None:
    if is_there(name, into):
        print(f"{into / name} is already there.")
        return
    print(f"Fetching {name}...", flush=True)
    unlike = fetch(name, into, mirror)
    print(f"Wrote {into / name}. Credit: {SETS[name].credit}. Licence: {SETS[name].licence}.", flush=True)
    if unlike:
        print(
            f"Warning: {name} is not exactly the copy that the manual's figures come from: the content of "
            f"{', '.join(unlike)} differs, though any counts of rows and classes agree. Your figures may differ too.",
            file=sys.stderr,
        )
