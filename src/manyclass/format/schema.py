"""Declared state: what a fitted object consists of, so that one saver can write, check and restore them all.

A field's key names it in model files, and never changes; the attribute that holds it may. A shape is a tuple of numbers
and names. Within one object, a name must stand for the same size wherever it occurs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypeVar

State = dict[str, Any]  # a record's fields as JSON, in which an array is still the name of its entry
Upgrade = Callable[[State], State]
Part = TypeVar("Part")


@dataclass(frozen=True, kw_only=True)
class Field:
    """One item of an object's saved state."""

    attribute: str | None = None  # where it is not named as the key is
    optional: bool = False  # the attribute may be absent
    nullable: bool = False  # it may be None


@dataclass(frozen=True)
class Value(Field):
    """A bool, int, float or str. An int may give its name to a `size`; a float is finite unless it says not."""

    kind: type
    size: str | None = None
    may_be_infinite: bool = False


@dataclass(frozen=True)
class Array(Field):
    """`dtypes` lists what is allowed. Floats are finite; integers that index something lie `below` its size."""

    dtypes: tuple[str, ...]
    shape: tuple[str | int, ...]
    below: str | None = None


@dataclass(frozen=True)
class Strings(Field):
    """A list of strings, or with `as_array` a NumPy array of objects."""

    length: str | None = None
    as_array: bool = False


@dataclass(frozen=True)
class ClassLabels(Field):
    """Class names, of whatever type they came in."""

    length: str


@dataclass(frozen=True)
class Nested(Field):
    """Another object with declared state, or with `many` a list of them."""

    kinds: type | tuple[type, ...]
    many: bool = False


@dataclass(frozen=True)
class Schema:
    """A class's record in model files: a `tag` that names it for ever, and its `fields` by their keys.

    `version` rises when the fields or their meaning change. `upgrades` has a function for each earlier version that was
    released, which brings its state up to the next one listed.
    """

    tag: str
    version: int
    fields: dict[str, Field]
    upgrades: dict[int, Upgrade] = field(default_factory=dict)

    def attributes(self) -> Iterator[tuple[str, str, Field]]:
        """Each field's key, its attribute and itself."""
        return ((key, own.attribute or key, own) for key, own in self.fields.items())

    def upgraded(self, state: State, version: int) -> State:
        """The `state` of a record of that `version`, as the current one would hold it."""
        for released in sorted(own for own in self.upgrades if own >= version):
            state = self.upgrades[released](state)
        return state


def adding(**values: object) -> Upgrade:
    """The upgrade that gives a record these new fields."""
    return lambda state: state | values


class Serializable:
    """An object whose `schema` says what it consists of, so that one saver can write, check and restore it."""

    schema: ClassVar[Schema]
    holds_rows: ClassVar[bool] = False  # whether it keeps training rows, which its file then reveals

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if "schema" in vars(cls):
            IMPORTED[cls.schema.tag] = cls

    @classmethod
    def from_params(cls, params: dict[str, object]) -> Self:
        """An instance for `load` to give its fields to."""
        return object.__new__(cls)

    def saved_params(self) -> dict[str, object] | None:
        """The arguments of its constructor, if it is an estimator."""
        return None

    def check_fitted(self) -> None:
        """Raise if it is an estimator that has not been fitted."""

    def saved_value(self, attribute: str) -> object:
        """The value of a field as it goes into a model file."""
        return getattr(self, attribute)

    def is_consistent(self) -> bool:
        """Whether a loaded object's fields fit together, beyond the shapes and bounds that its schema states."""
        return True


# The classes by their tags. A class imports those of its parts; `catalog` has the estimators.
IMPORTED: dict[str, type[Serializable]] = {}


def parts_of(whole: Serializable, kind: type[Part]) -> Iterator[Part]:
    """The objects of this `kind` within a fitted one, at any depth, itself included."""
    if isinstance(whole, kind):
        yield whole
    for _, name, own in whole.schema.attributes():
        if isinstance(own, Nested) and (value := getattr(whole, name, None)) is not None:
            for part in value if own.many else [value]:
                yield from parts_of(part, kind)


class Cached(Serializable):
    """A part that keeps derived forms of its fields. Copies and pickles leave those out."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for _, name, _ in self.schema.attributes()}


def is_ours(estimator: object) -> bool:
    """Whether it is one of our own classes, and neither another library's nor a user's subclass."""
    return isinstance(estimator, Serializable) and type(estimator).__module__.startswith("manyclass.")
