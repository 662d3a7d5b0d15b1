"""The files in which an ONNX graph keeps weights. We walk its protobuf, so the light extra needs no `onnx` package."""

import mmap
from collections.abc import Iterator
from pathlib import Path

# From onnx.proto: for each message, the numbers of the fields that can lead to a tensor, and their messages.
_FIELDS = {
    "model": {7: "graph", 25: "function"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "function": {7: "node", 11: "attribute"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {13: "external"},
}
_KEY, _VALUE = 1, 2  # of an entry of a tensor's external data
_VARINT, _SIZED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}  # protobuf's wire types


def external_weights(graph: Path) -> list[str]:
    """The files that a graph names, relative to its folder. Raises ValueError if it is not ONNX."""
    locations = set()
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        pending = [("model", slice(0, len(data)))]
        while pending:
            message, span = pending.pop()
            if message != "external":
                inner = _FIELDS[message]
                pending += [(inner[number], own) for number, own in _sized_fields(data, span) if number in inner]
            elif (entry := {number: data[own] for number, own in _sized_fields(data, span)}).get(_KEY) == b"location":
                locations.add(entry.get(_VALUE, b"").decode())
    return sorted(locations)


def _sized_fields(data: mmap.mmap, span: slice) -> Iterator[tuple[int, slice]]:
    """The number and the place of each field of a message that is itself a message or a string."""
    at = span.start
    while at < span.stop:
        tag, at = _varint(data, at)
        number, wire_type = divmod(tag, 8)
        if wire_type in (_VARINT, _SIZED):
            value, at = _varint(data, at)
            size = value if wire_type == _SIZED else 0
        else:
            size = _FIXED_BYTES.get(wire_type, len(data))
        if at + size > span.stop:
            raise ValueError("its file is not ONNX, or is cut short")
        if wire_type == _SIZED:
            yield number, slice(at, at + size)
        at += size


def _varint(data: mmap.mmap, at: int) -> tuple[int, int]:
    """A number of seven bits a byte, and the place after it."""
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, at + count + 1
    raise ValueError("its file is not ONNX, or is cut short")
