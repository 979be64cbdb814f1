"""TensorFlow's protobuf messages, in a private pool that cannot clash with an installed TensorFlow."""

from functools import cache
from pathlib import Path
from typing import Any

from zoodoctor.base.errors import Damaged


@cache
def _load_pool() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool  # late: a log alone never needs protobuf

    pool: Any = descriptor_pool.DescriptorPool()
    descriptors = (Path(__file__).parent / "data" / "tensorflow.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(descriptors).file:
        pool.Add(file)
    return pool


@cache
def get_message_class(name: str) -> Any:
    from google.protobuf import message_factory

    return message_factory.GetMessageClass(_load_pool().FindMessageTypeByName(f"tensorflow.{name}"))


def parse(name: str, data: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        return get_message_class(name).FromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise Damaged(f"its bytes do not parse as a {name}") from None


def get_type_name(data_type: int) -> str:
    value = _load_pool().FindEnumTypeByName("tensorflow.DataType").values_by_number.get(data_type)
    name = value.name.removeprefix("DT_").removesuffix("_REF").lower() if value else f"type {data_type}"
    return {"float": "float32", "double": "float64", "half": "float16"}.get(name, name)
