"""What an ONNX file says about itself: its outputs, and the other files that hold its weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# The messages of onnx.proto that can hold a tensor, each with the message in its fields, by their numbers.
_NESTED = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 10: "tensor", 6: "graph", 11: "graph", 22: "sparse tensor", 23: "sparse tensor"},
    "sparse tensor": {1: "tensor", 2: "tensor"},
}
_GRAPH_OF_MODEL = 7
_OUTPUT_OF_GRAPH = 12
_NAME_OF_OUTPUT = 1
_EXTERNAL_DATA_OF_TENSOR = 13
_KEY_OF_ENTRY = 1
_VALUE_OF_ENTRY = 2


@dataclass(frozen=True)
class OnnxGraph:
    """The names in a graph that matter before it is run."""

    outputs: list[str]
    external_data: list[str]  # paths from the folder of the graph, in sort order

    @classmethod
    def read(cls, path: Path) -> "OnnxGraph":
        """Read a file, or raise a ValueError if it is no ONNX model."""
        model = path.read_bytes()
        outputs = [
            _fields(output).get(_NAME_OF_OUTPUT, [b""])[-1].decode()
            for graph in _fields(model).get(_GRAPH_OF_MODEL, [])
            for output in _fields(graph).get(_OUTPUT_OF_GRAPH, [])
        ]
        return cls(outputs, sorted(set(_locations(model, "model"))))


def _locations(message: bytes, kind: str) -> Iterator[str]:
    """Yield the file of each tensor in a message that has its data elsewhere."""
    fields = _fields(message)
    if kind == "tensor":
        for entry in map(_fields, fields.get(_EXTERNAL_DATA_OF_TENSOR, [])):
            if entry.get(_KEY_OF_ENTRY) == [b"location"]:
                yield from (value.decode() for value in entry.get(_VALUE_OF_ENTRY, []))
        return
    for number, inner_kind in _NESTED[kind].items():
        for inner in fields.get(number, []):
            yield from _locations(inner, inner_kind)


def _fields(message: bytes) -> dict[int, list[bytes]]:
    """Return the texts and the inner messages of a protocol buffer, by the numbers of their fields."""
    from google.protobuf.empty_pb2 import Empty  # type: ignore[import-untyped]
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
    from google.protobuf.unknown_fields import UnknownFieldSet  # type: ignore[import-untyped]

    try:
        parsed = Empty.FromString(message)
    except DecodeError as error:
        raise ValueError("it is not in ONNX format") from error
    fields: dict[int, list[bytes]] = {}
    for field in UnknownFieldSet(parsed):
        if isinstance(content := field.data, bytes):
            fields.setdefault(field.field_number, []).append(content)
    return fields
