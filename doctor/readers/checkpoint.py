"""A checkpoint's index (V2, object-based, or the single file of V1) and the state file named `checkpoint`."""

from collections.abc import Iterable
from typing import NamedTuple

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged

from . import messages, textproto
from .files import File
from .graph import Shape, read_shape
from .table import crc32c, mask_checksum, read_table
from .text import decode

OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_CHUNK_BYTES = 64 << 10  # a larger block gets fresh pages from the system each time


class Tensor(NamedTuple):
    name: str
    shape: Shape
    dtype: str
    shard: int = 0
    offset: int = 0
    size: int = 0
    checksum: int = 0


class Index(NamedTuple):
    tensors: dict[str, Tensor]
    shards: int
    """The number of data files. It is zero for the V1 format, whose values lie in the same file."""
    slices: tuple[Tensor, ...] = ()

    @property
    def is_object_based(self) -> bool:
        return OBJECT_GRAPH_KEY in self.tensors

    def measure_shard(self, shard: int) -> int:
        return max((t.offset + t.size for t in (*self.tensors.values(), *self.slices) if t.shard == shard), default=0)


class State(NamedTuple):
    text: str
    latest: textproto.Field
    listed: list[textproto.Field]
    encoding_trouble: str | None

    def find_line(self, field: textproto.Field) -> int:
        return self.text.count("\n", 0, field.start) + 1


def read_index(file: File) -> Index:
    with file.open() as stream:
        entries = read_table(stream, file.size)
        key, header = next(entries, (b"?", b""))
        if key:
            raise Damaged("it has no header entry")
        if header.startswith(b"\n"):  # a length-delimited first field: V1's table of slices, not V2's shard count
            slices = messages.parse("SavedTensorSlices", header).meta.tensor
            return Index(
                {t.name: Tensor(t.name, read_shape(t.shape) or (), messages.get_type_name(t.type)) for t in slices}, 0
            )
        limits.enforce_size_limit(file.display_path, file.size, limits.INDEX_BYTES, "a checkpoint index")
        shards = messages.parse("BundleHeaderProto", header).num_shards
        if not 0 < shards < 100_000:
            raise Damaged(f"it claims {shards} data files")
        # Keys that start with a zero byte are the slices of partitioned variables.
        tensors = [_parse_tensor(key, value) for key, value in entries]
        whole = {tensor.name: tensor for tensor in tensors if not tensor.name.startswith("\0")}
        return Index(whole, shards, tuple(tensor for tensor in tensors if tensor.name.startswith("\0")))


def _parse_tensor(key: bytes, value: bytes) -> Tensor:
    entry = messages.parse("BundleEntryProto", value)
    shape, dtype = read_shape(entry.shape) or (), messages.get_type_name(entry.dtype)
    return Tensor(key.decode(errors="replace"), shape, dtype, entry.shard_id, entry.offset, entry.size, entry.crc32c)


def find_first_altered(shard: File, tensors: Iterable[Tensor]) -> Tensor | None:
    """Return the first tensor whose bytes fail their checksum.

    Strings and variants are summed another way, and skipped.
    """
    with shard.open() as stream:
        for tensor in sorted(tensors, key=lambda tensor: tensor.offset):
            if tensor.dtype in ("string", "variant") or tensor.size <= 0:
                continue
            stream.seek(max(tensor.offset, 0))
            checksum = 0
            for start in range(0, tensor.size, _CHUNK_BYTES):
                checksum = crc32c(stream.read(min(_CHUNK_BYTES, tensor.size - start)), checksum)
            if mask_checksum(checksum) != tensor.checksum:
                return tensor
    return None


def read_state(file: File) -> State:
    decoded = decode(file.read(limits.CONFIG_BYTES, "a checkpoint state file"))
    try:
        root = textproto.parse(decoded.text, file.display_path)
    except textproto.ParseProblem as problem:
        raise Damaged(problem.message, decoded.text.count("\n", 0, problem.offset) + 1) from None
    latest = root.find("model_checkpoint_path")
    if latest is None or not latest.quoted or not latest.text:
        raise Damaged("it names no model_checkpoint_path", 1)
    return State(decoded.text, latest, root.find_all("all_model_checkpoint_paths"), decoded.trouble)
