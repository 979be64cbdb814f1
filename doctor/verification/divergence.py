"""From the errors of the inner tensors to the operation that makes them."""

from typing import Any

from zoodoctor.readers.graph import reach
from zoodoctor.readers.weight_range import FP16_LARGEST

from .comparison import VALUE_TOLERANCE
from .result import Divergence

_ROUNDING = 1e-3
"""The error that FP16 weights give by themselves."""
_JUMP = 4
Row = dict[str, Any]


def first_divergence(rows: list[Row]) -> Divergence | None:
    """`rows` are in the order of computation. The error is None where the converter fused a tensor away."""
    by_name = {row["name"]: row for row in rows}
    errors = {row["name"]: row["error"] for row in rows if row["error"] is not None}
    edges = {row["name"]: [name for name in row["inputs"] if name in by_name] for row in rows}
    before = {name: reach(edges, edges[name], errors) for name in errors}
    nearest = {name: [other for other in before[name] if other in errors] for name in errors}
    read = {other for others in nearest.values() for other in others}
    # Back from the wrong ends only: a name that the converter misplaced differs too, but harms nothing after it.
    raised = {name: [other for other in nearest[name] if errors[other] > _JUMP * _ROUNDING] for name in errors}
    wrong = reach(raised, [name for name in errors if name not in read and errors[name] > VALUE_TOLERANCE])
    if not wrong:
        return None
    inherited = {name: max((errors[other] for other in nearest[name]), default=0.0) for name in errors if name in wrong}
    jumps = [name for name, error in inherited.items() if errors[name] > _JUMP * (error + _ROUNDING)]
    name = next(iter(jumps), None) or next(name for name in inherited if errors[name] > VALUE_TOLERANCE)
    fused = [row for row in rows if row["name"] == name or row["name"] in before[name] - errors.keys()]
    why = "" if jumps else "No one operation is at fault: small errors accumulate up to here."
    row = by_name[name]
    if clamped := next((one for one in fused if one["weight"] > FP16_LARGEST), None):
        row, why = clamped, f"Its weight of about {clamped['weight']:.0e} is clamped to {FP16_LARGEST} in FP16."
    elif row["overflows"]:
        why = "Its int64 values pass 32 bits, in which OpenVINO computes them."
    readers = tuple(other for other, sources in edges.items() if row["name"] in sources)
    return Divergence(row["name"], row["op"], errors[name], why, tuple(edges[row["name"]]), readers)
