"""The header of an ARFF file: its attributes, and which of them Mulan or MEKA takes as labels."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from manyclass.io.readers.request import Request
from manyclass.utils import limits
from manyclass.utils.errors import InputError, listed, quoted

NUMERIC, NOMINAL, STRING, DATE = "numeric", "nominal", "string", "date"
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""

_KINDS = {"numeric": NUMERIC, "real": NUMERIC, "integer": NUMERIC, "string": STRING, "date": DATE}
_ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_LEVEL = re.compile(rf"{QUOTED}|[^\s,{{}}]+(?:\ +[^\s,{{}}'\"]+)*+|\}}")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_MEKA = re.compile(r":.*?-C\s+(-?\d{1,9})(.*)")
_MOVED = re.compile(r"attribute\.(?:Remove|Reorder)")
_SPLIT = re.compile(r"[-_.](?:train|test|tra|tst|val|valid|dev)\d*$", re.IGNORECASE)
_REMEDY = "Put Mulan's XML file beside it, or name the relation 'NAME: -C 6' for the first 6 or '-C -6' for the last."


def unquoted(word: str) -> str:
    """A word without its quotation marks, and with its escapes resolved."""
    if word[:1] not in ("'", '"') or len(word) < 2:
        return word
    if "\\" not in (inner := word[1:-1]):
        return inner
    return _ESCAPE.sub(lambda m: chr(int(m[1][1:], 16)) if len(m[1]) > 1 else _ESCAPED.get(m[1], m[1]), inner)


@dataclass(frozen=True, slots=True)
class Attribute:
    """A declared attribute. `detail` is a nominal one's values, or a date's pattern."""

    name: str
    kind: str
    detail: tuple[str, ...] = ()

    @property
    def is_flag(self) -> bool:
        return self.kind == NOMINAL and sorted(self.detail) == ["0", "1"]

    @property
    def zero(self) -> str:
        """The value that a sparse row leaves out."""
        return "0" if self.kind == NUMERIC else self.detail[0] if self.kind == NOMINAL and self.detail else ""


@dataclass(frozen=True)
class ArffHeader:
    """The attributes, and which of them are labels."""

    attributes: list[Attribute]
    labels: list[int]  # the places of several labels
    label_warning: str | None = None  # why the labels cannot be told
    hint: str | None = None  # that there may be several
    label: int = -1  # the place of the only label, without `labels`


def read_header(lines: Iterator[tuple[int, str]], request: Request) -> ArffHeader:
    """Parse the numbered lines up to and including `@data`."""
    relation, attributes = "", dict[str, Attribute]()
    for number, line in lines:
        keyword = line.split(None, 1)[0].lower()
        if keyword == "@relation":
            relation = line[len(keyword) :]
        elif keyword == "@data" and attributes:
            return _with_labels(list(attributes.values()), relation, request)
        elif match := _ATTRIBUTE.fullmatch(line):
            attribute = _attribute(unquoted(match[1]), match[2], number, request)
            if attributes.setdefault(attribute.name, attribute) is not attribute:
                raise request.error(number, f"a second attribute is named {quoted(attribute.name)}. Rename it.")
            limits.ARFF_ATTRIBUTES.check(len(attributes), request.name)
        else:
            raise request.error(number, f"{quoted(line)} is not a line of an ARFF header. Write @attribute NAME TYPE.")
    raise request.refusal("has no @data line, so it is cut short or is not ARFF.")


def _attribute(name: str, definition: str, line: int, request: Request) -> Attribute:
    """Parse an attribute's type, or its list of values."""
    if definition.startswith("{"):
        if "}" not in (levels := _LEVEL.findall(definition)):
            raise request.error(line, f"the values of {quoted(name)} have no closing brace. Add it.")
        return Attribute(name, NOMINAL, tuple(map(unquoted, levels[: levels.index("}")])))
    word, pattern = re.match(rf"([a-zA-Z]*)\s*({QUOTED}|[^%]*)", definition).groups()  # type: ignore[union-attr]
    if (kind := _KINDS.get(word.lower())) is None:
        raise request.error(line, f"{quoted(name)} has the type {quoted(word)}. Use numeric, string, date or {{a, b}}.")
    return Attribute(name, kind, (unquoted(pattern.strip()),) if kind == DATE else ())


def _with_labels(attributes: list[Attribute], relation: str, request: Request) -> ArffHeader:
    """Find the labels, by Mulan's XML file before MEKA's `-C`: a relation's name outlives filters that move them."""

    def unknown(reason: str) -> ArffHeader:
        return ArffHeader(attributes, [], reason)

    if names := _mulan_labels(request.path):
        place_of = {attribute.name: place for place, attribute in enumerate(attributes)}
        if not (absent := [name for name in names if name not in place_of]):
            return ArffHeader(attributes, sorted({place_of[name] for name in names}))
        return unknown(f"Its XML file names the labels {listed(absent)}, which it lacks. Mend either.")
    if not (meka := _MEKA.search(relation[:10_000])) or not (count := int(meka[1])):
        return ArffHeader(attributes, [], hint=_hint(attributes))
    places = list(range(len(attributes)))
    named, opposite = (places[:count], places[-count:]) if count > 0 else (places[count:], places[:-count])
    if len(named) == len(places):
        return unknown(f"Its relation has -C {count}, but it has only {len(places)} attributes.")
    if _MOVED.search(meka[2]) and all(attributes[place].is_flag for place in opposite):
        return unknown(f"Its relation has -C {count}, but filters have since moved attributes. {_REMEDY}")
    if len(named) == 1:
        return ArffHeader(attributes, [], label=named[0])
    if not all(attributes[place].is_flag or attributes[place].kind == NUMERIC for place in named):
        return unknown(f"Its relation has -C {count}, but those attributes are not all 0 or 1. Give --label.")
    return ArffHeader(attributes, named)


def _hint(attributes: list[Attribute]) -> str | None:
    """A warning if the attributes end in several flags, which may all be labels."""
    flags = sum(1 for _ in itertools.takewhile(lambda own: own.is_flag, reversed(attributes)))
    if 1 < flags < len(attributes) / 2 and not any(own.is_flag for own in attributes[:-flags]):
        return f"It ends in {flags} attributes of 0 and 1, and only the last is the label. Are all labels? {_REMEDY}"
    return None


def _mulan_labels(path: str) -> list[str]:
    """The labels in Mulan's XML file, if there is one: `scene-train.xml` or `scene.xml` for `scene-train.arff`."""
    stem = re.sub(r"(?i)\.arff(?:\.\w+)?$", "", path)
    for file in (Path(f"{name}.{xml}") for name in (stem, _SPLIT.sub("", stem)) for xml in ("xml", "XML")):
        if file.is_file():
            try:
                nodes = ElementTree.parse(file).iter()
            except (ElementTree.ParseError, LookupError, ValueError) as error:
                raise InputError(f"{file}, which names the labels, is not XML: {error}. Mend or remove it.") from error
            return [node.get("name", "") for node in nodes if node.tag.rpartition("}")[2] == "label"]
    return []
