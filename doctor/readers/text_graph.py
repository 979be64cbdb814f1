"""Graphs in text format. protobuf's own text parser is several times slower and keeps no line numbers."""

from typing import Any

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged

from . import messages, textproto
from .files import File
from .text import decode

_SKIPPED = {"tensor_content", "_output_shapes", "object_graph_def", "debug_info", "stripped_op_list"}
_FLOAT_TYPES, _BOOL_TYPE, _STRING_TYPE, _BYTES_TYPE = (1, 2), 8, 9, 12


def read_text_message(file: File, name: str) -> tuple[Any, dict[str, int]]:
    """Return the message, and the line of each node."""
    text = decode(file.read(limits.TEXT_GRAPH_BYTES, "a text graph")).text
    message = messages.get_message_class(name)()
    try:
        root = textproto.parse(text, file.display_path)
        _fill(message, root)
    except textproto.ParseProblem as problem:
        raise Damaged(problem.message, text.count("\n", 0, problem.offset) + 1) from None
    lines, line, counted = {}, 1, 0
    for node in root.find_all("node") or root.find_all("meta_graphs.graph_def.node"):
        line, counted = line + text.count("\n", counted, node.start), node.start
        lines[node.get_string("name")] = line
    return message, lines


def _fill(message: Any, block: textproto.Field) -> None:
    known = message.DESCRIPTOR.fields_by_name
    for entry in block.children:
        field = known.get(entry.name)
        if field is None or entry.name in _SKIPPED:
            continue
        target = getattr(message, entry.name)
        try:
            if (field.message_type is None) == (entry.raw is None):
                raise ValueError
            if field.message_type is None:
                if hasattr(target, "append"):
                    target.append(_parse_scalar(field, entry))
                else:
                    setattr(message, entry.name, _parse_scalar(field, entry))
            elif field.message_type.GetOptions().map_entry:
                _fill_map(target, field, entry)
            elif hasattr(target, "add"):
                _fill(target.add(), entry)
            else:
                target.SetInParent()
                _fill(target, entry)
        except (ValueError, TypeError, KeyError, OverflowError):
            raise textproto.ParseProblem(entry.start, f"{entry.name} has a value of the wrong type") from None


def _fill_map(target: Any, field: Any, entry: textproto.Field) -> None:
    key, value = entry.find("key"), entry.find("value")
    if key is None or value is None or key.text in _SKIPPED:
        return
    fields = field.message_type.fields_by_name
    if fields["value"].message_type is None:
        target[_parse_scalar(fields["key"], key)] = _parse_scalar(fields["value"], value)
    else:
        _fill(target[_parse_scalar(fields["key"], key)], value)


def _parse_scalar(field: Any, entry: textproto.Field) -> object:
    text = entry.text
    if field.type == _STRING_TYPE:
        return text
    if field.type == _BYTES_TYPE:
        return text.encode("latin-1", "replace")
    if field.type == _BOOL_TYPE:
        return text in ("true", "True", "t", "1")
    if field.type in _FLOAT_TYPES:
        return float(text if text.endswith("inf") else text.removesuffix("f"))
    if field.enum_type is not None and not text.isdigit():
        return field.enum_type.values_by_name[text].number
    return int(text, 0)
