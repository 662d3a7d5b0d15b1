"""Run races, record each in benchmarks/results, and write docs/benchmarks.md from all the records.

A race that fails or lacks something keeps its old record and stops no other; the exit status is then 1. For a trial,
name another folder for the records and the page in MANYCLASS_RESULTS. The races need Linux.
"""

import argparse
import os
import sys

from benchmarks import contents, page
from benchmarks.running import run_apart


def main(arguments: list[str] | None = None) -> None:
    known, parser = contents.races(), argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("races", nargs="*", metavar="RACE", help=f"any of {', '.join(known)}; all by default")
    parser.add_argument("--page-only", action="store_true", help="run nothing, and write the page from the records")
    parser.add_argument("--show", action="store_true", help="run nothing, and print the races' methods and records")
    options = parser.parse_args(arguments)
    if unknown := [race for race in options.races if race not in known]:
        parser.error(f"no race is named {', '.join(unknown)}; --help lists them")
    if options.show:
        print(*map(page.in_full, options.races or known), sep="\n\n")
        return
    if options.page_only and options.races:
        parser.error("--page-only runs no race, so name none")
    if not options.page_only and not os.environ.get("MANYCLASS_DATA"):
        parser.error("set MANYCLASS_DATA to the folder of data sets; see docs/public-data.md")
    try:
        failed = [race for race in ([] if options.page_only else options.races or known) if not run_apart(race)]
    finally:
        print(f"Wrote {page.write()}")
    if failed:
        sys.exit(f"These races did not finish, and keep their old records: {', '.join(failed)}")


if __name__ == "__main__":
    main()
