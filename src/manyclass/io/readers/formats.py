"""Which reader a file gets: by `--format`, by its first bytes, by its extension, or by its first lines."""

import re
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import PurePath

from manyclass.data.table import name_key
from manyclass.io.file_table import FileTable
from manyclass.io.readers.layout.totals import without_totals
from manyclass.io.readers.request import Request
from manyclass.utils.errors import InputError, quoted, suggestion

# Each format's reader and extensions. A reader is imported only when it is needed: Polars alone costs 40 MB.
_FORMATS = {
    "csv": ("csv.reader", "csv tsv tab psv"),
    "tsv": ("csv.reader", ""),
    "excel": ("excel", "xlsx xlsm xlsb xls ods"),
    "json": ("json.reader", "json jsonl ndjson"),
    "jsonl": ("json.reader", ""),
    "parquet": ("parquet", "parquet pq"),
    "arrow": ("parquet", "arrow arrows feather ipc"),
    "numpy": ("numpy.reader", "npy npz"),
    "libsvm": ("libsvm.reader", "libsvm svm svmlight"),
    "libsvm-0": ("libsvm.reader", ""),
    "libsvm-1": ("libsvm.reader", ""),
    "fasttext": ("fasttext", "fasttext"),
    "arff": ("arff.reader", "arff"),
    "conll": ("conll", "conll conllu iob iob2 bio"),
    "lines": ("lines", ""),
}
_MAY_HAVE_TOTALS = ("csv.reader", "excel", "json.reader", "parquet")
_BY_EXTENSION = {extension: format for format, (_, own) in _FORMATS.items() for extension in own.split()}
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
_MAGIC = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"\x93NUMPY": "numpy",
    b"\xd0\xcf\x11\xe0": "excel",
}
_SAMPLE_BYTES, _SAMPLE_LINES, _CONLL_BYTES = 2**18, 20, 2**13
_LIBSVM = re.compile(
    r"(?:[^\s,]++(?:, ?[^\s,]++)*+)?(?:\s+qid:\d+)?(?:(?:^|\s++)\d++:[-+.\d][-+.\de]*+)++\s*(?:#.*)?", re.I
)
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[{\["\]]|-?\d[\d.]*\s*,)|[{\[]\s*$)')
_TAGGED = re.compile(r"\S++(?:[ \t]++\S++)*?[ \t]++(?:O|[BIESLU]-\S++)")
_MARKUP = re.compile(r"\s*<(?:\?xml|!doctype|html|table)", re.IGNORECASE)


def checked_format(format: str) -> str:
    """The format that a name or an extension stands for. Refuses an unknown one."""
    if (known := format.lower().lstrip(".")) in _FORMATS or (known := _BY_EXTENSION.get(known, "")):
        return known
    raise InputError(f"There is no format {quoted(format)}. {suggestion(format, _FORMATS)}")


def format_by_name(path: str) -> str | None:
    """The format of a path's extension, looking past that of any compression."""
    suffixes = [suffix for suffix in map(str.lower, PurePath(path).suffixes[-2:]) if suffix not in _PACKED]
    return _BY_EXTENSION.get(suffixes[-1][1:]) if suffixes else None


def read(request: Request) -> Iterator[FileTable]:
    """Yield a file's batches from the reader of its format, without any totals at the end."""
    table = None
    if request.head:
        reader, _ = _FORMATS[_settle_format(request)]
        tables = import_module(f"{__package__}.{reader}").read(request)
        may_have_totals = reader in _MAY_HAVE_TOTALS and not request.expected.is_plain
        for table in without_totals(tables, request.name) if may_have_totals else tables:
            yield table
    if table is None:
        raise request.refusal("is empty. It needs rows of data.")


def _settle_format(request: Request) -> str:
    """Find the file's format, and note it in the request."""
    format = checked_format(request.reading.format) if request.reading.format else _by_bytes(request)
    # A file that is named for a binary format, but does not start like one, is often an export of text.
    if format is None and (named := format_by_name(request.path)) not in _MAGIC.values():
        is_tabbed = named == "csv" and ".tsv" in request.path.lower()
        format = "conll" if is_tabbed and _is_conll(request) else named
    request.is_guessed, format = format is None, format or _by_lines(request)
    request.reading = replace(request.reading, format=format)
    return format


def _by_bytes(request: Request) -> str | None:
    """The binary format that the file starts like, if any."""
    if request.head.startswith(b"PK\x03\x04"):
        name_length = int.from_bytes(request.head[26:28], "little")
        return "numpy" if request.head[30 : 30 + name_length].endswith(b".npy") else "excel"
    return next((format for magic, format in _MAGIC.items() if request.head.startswith(magic)), None)


def _first_text(request: Request, size: int) -> str:
    return request.head[:size].decode(request.encoding, errors="replace").lstrip("\ufeff")


def _by_lines(request: Request) -> str:
    """The text format that the first lines look like. CSV is the default."""
    sample = _first_text(request, _SAMPLE_BYTES)
    lines = [line for line in map(str.strip, re.split(r"[\r\n]+", sample)) if line]
    if _MARKUP.match(sample) and not request.expected.one_text:
        raise request.refusal("is a web page or XML. Open it in a spreadsheet, and save it as CSV.")
    if _is_conll(request):
        return "conll"
    if _JSON.match(sample):
        return "json"
    if next((line for line in lines if line[0] != "%"), "%").lower().startswith(("@relation", "@attribute")):
        return "arff"
    first = [line for line in lines if line[0] != "#"][:_SAMPLE_LINES]
    if not first:
        return "arff" if sample.lstrip().startswith("%") else "csv"
    header = {name_key(cell.strip('"')) for cell in re.split("[,;|\t]", first[0])}
    if "__label__" not in first[0] and request.expected.keys & header:
        return "csv"
    if any(re.search(r"(?<!\S)__label__", line) for line in first):
        return "fasttext"
    if len(first) == 1 and len(request.head) > _SAMPLE_BYTES:  # the sample ends within the first line
        first[0] = first[0].rpartition(" ")[0]
    several_words = [line for line in first if " " in line or "\t" in line or ":" in line]
    needed = max(1, len(several_words) / (1 if request.expected.one_text else 2))  # a text may end in 12:45
    return "libsvm" if sum(bool(_LIBSVM.fullmatch(line)) for line in several_words) >= needed else "csv"


def _is_conll(request: Request) -> bool:
    """Whether the model, the first line, or sentences whose tokens end in tags such as B-PER point to CoNLL."""
    sample = _first_text(request, _CONLL_BYTES).strip()
    if request.expected.sentences or sample.startswith(("-DOCSTART-", "# sent_id", "# newdoc", "# text = ")):
        return True
    lines = [line.strip() for line in sample.splitlines()[:-1]]
    filled = [line for line in lines if line]
    is_tagged = len(set(map(len, map(str.split, filled)))) == 1 and all(map(_TAGGED.fullmatch, filled))
    return is_tagged and "" in lines
