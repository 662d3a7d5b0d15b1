"""The most that a file may hold. `docs/files.md` lists the same figures."""

from typing import NamedTuple

from manyclass.utils.errors import InputError


class Limit(NamedTuple):
    """The largest count of something, and what to tell a user who is past it."""

    maximum: int
    noun: str
    remedy: str

    def check(self, count: int, where: str) -> None:
        if count > self.maximum:
            raise self.error(where)

    def error(self, where: str) -> InputError:
        return InputError(f"{where} is past the limit of {self.maximum:,} {self.noun}. {self.remedy}")


CLASSES = Limit(100_000, "classes", "Check that it is the right column, or merge rare classes.")
COLUMNS = Limit(100_000, "columns", "Drop some, or save mostly zero ones in the LIBSVM format.")
ARFF_ATTRIBUTES = Limit(500_000, "attributes", "Save the file in the LIBSVM format.")
FEATURE_INDEX = Limit(2**32 - 1, "for a feature's index", "Number the features anew.")
CHARACTERS = Limit(20_000_000, "characters in a line or cell", "Shorten it, or check the file's format and quoting.")
JSON_DEPTH = Limit(100, "levels of nesting", "Flatten the records.")
JSON_DOCUMENT = Limit(500_000_000, "characters in one JSON object", "Save its records as a list, or as JSON Lines.")
ABSENT_KEYS = Limit(20_000_000, "absent keys, where nearly all are", "Save such sparse rows in the LIBSVM format.")
SHEET_CELLS = Limit(100_000_000, "cells in a sheet", "Delete stray cells far from the table, or save it as CSV.")
WORKBOOK_BYTES = Limit(2**33, "bytes unpacked", "Save the sheet as CSV.")
MODEL_BYTES = Limit(2**36, "bytes unpacked", "No model that manyclass saves is larger.")
MODEL_PARTS = Limit(5_000_000, "lists and records", "No model that manyclass saves has more.")
MODEL_INDEX_BYTES = Limit(2**30, "bytes of names and settings", "No model that manyclass saves has more.")
