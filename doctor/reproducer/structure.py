"""Find the constants that decide a graph's shapes and control flow. A conversion needs their true values."""

import re
from collections.abc import Sequence
from typing import Any

from zoodoctor.readers.graph import reach, strip_port

_AFTER_FIRST = slice(1, None)
_ALL = slice(None)
_STRUCTURAL_INPUTS = (
    (
        r"Reshape|Transpose|ExpandDims|Tile|Slice|StridedSlice|Resize\w+|ScaleAndTranslate|BroadcastTo|Split[V]|TopKV2"
        r"|Sum|Mean|Max|Min|Prod|All|Any|EuclideanNorm|Arg(Max|Min)|Cum\w+|ReverseV2|Roll|\w*Pad|(Space|Batch)To\w+"
        r"|[IR]+FFT\w*|MaxPoolV2|NthElement|TensorListResize|If|StatelessIf|Switch|\w+DiagPartV[23]",
        _AFTER_FIRST,
    ),
    (r"Range|LinSpace|LoopCond|TensorArrayV3|TensorListReserve|EmptyTensorList|Broadcast(Gradient)?Args", _ALL),
    (r"Fill|Split|Conv[23]DBackpropInput\w*|Random\w+|TruncatedNormal|Empty|If|StatelessIf|Case", slice(0, 1)),
    (r"PadV2|OneHot|SparseToDense|ExtractGlimpse\w*|MatrixDiagV[23]", slice(1, 2)),
    (r"NonMaxSuppression\w*|GatherV2|UnsortedSegment\w+|ImageProjectiveTransform\w+|MatrixSetDiagV[23]", slice(2, 3)),
    (r"CombinedNonMaxSuppression", slice(2, 4)),
    (r"ConcatV2|ScatterNd|CropAndResize|TensorList(Stack|FromTensor|GetItem|Gather)", slice(-1, None)),
)
_SHAPE_ARITHMETIC = re.compile(
    r"Identity|Cast|Pack|Unpack|ConcatV2|(Strided)?Slice|Mul|Add(V2)?|Sub|(Real|Floor)?Div|FloorMod|Maximum|Minimum|Round"
    r"|Floor|Ceil|Prod|Squeeze|ExpandDims|Reshape|Fill|Select(V2)?|Switch|Merge|Enter|Exit|Gather(V2)?|Neg|All|Max|Min"
    r"|(Not)?Equal|Less(Equal)?|Greater(Equal)?|Logical\w+|Transpose|ReverseV2|Tile"
)


def find_structural(protos: Sequence[Any]) -> set[str]:
    """Return the names of the nodes from which a size, an axis or a branch's condition is worked out."""
    nodes = [strip_port(proto) for proto in protos]
    ports = {op: _list_ports(op) for op in {node.op for node in nodes}}
    starts = [name for node in nodes for span in ports[node.op] for name in node.inputs[span]]
    return reach({node.name: node.inputs for node in nodes if _SHAPE_ARITHMETIC.fullmatch(node.op)}, starts)


def _list_ports(operation: str) -> list[slice]:
    return [span for pattern, span in _STRUCTURAL_INPUTS if re.fullmatch(pattern, operation)]
