"""Operations by which a graph could act on the machine that runs it."""

from collections.abc import Sequence

from .graph_model import GraphModel

_SIDE_EFFECTS = frozenset(
    {"WriteFile", "ReadFile", "MatchingFiles", "PyFunc", "PyFuncStateless", "EagerPyFunc", "ImmutableConst", "Save",
     "SaveSlices", "Rpc", "TryRpc", "RpcCall", "RpcClient", "RpcServer", "DebugIdentity", "DebugIdentityV2",
     "DebugIdentityV3", "CreateSummaryFileWriter", "DatasetToTFRecord", "DataServiceDataset", "Abort"}
)  # fmt: skip


def side_effects(model: GraphModel, outputs: Sequence[str] = ()) -> list[str]:
    """Operations by which a graph could reach outside itself. TensorFlow is never given such a graph."""
    if model.meta is None or model.served is None:
        return []
    served = model.meta.graph.pruned_to(outputs) if outputs and not model.served.is_inlined else model.served.graph
    # Loading a SavedModel runs more than what it serves. Its saver, which every one has, is never run.
    graph = model.meta.graph if model.is_saved_model else served
    protos = [node.proto for node in graph] + [
        node for function in graph.functions.values() for node in function.node_def
    ]
    found = {proto.op for proto in protos} & _SIDE_EFFECTS | served.operation_counts.keys() & {"SaveV2"}
    prints = [proto for proto in protos if proto.op == "PrintV2" and "output_stream" in proto.attr]
    return sorted(found | {proto.op for proto in prints if b"://" in proto.attr["output_stream"].s})
