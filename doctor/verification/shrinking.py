"""For a reproducer: the fewest operations, without their weights, on which ovc still fails."""

from pathlib import Path

from zoodoctor.cures.core.preparing import RunSteps
from zoodoctor.readers.sniff import identify
from zoodoctor.reproducer.weightless import strip_graph_file
from zoodoctor.workers.process import WorkerError

from .building import Builder
from .runtimes.shrinking import ShrinkGraph


def shrink_failing_graph(builder: Builder) -> tuple[Path, int | None] | None:
    """Return the graph, and how many nodes it has. That is None where ovc does not fail without the weights."""
    original, tools = builder.original, builder.tools
    if original.model.is_lite or not tools.uses_ovc or "tensorflow" not in tools.converter_packages:
        return None
    try:
        folder = str(tools.make_folder())
        graph = Path(tools.converter_worker.run(RunSteps(original.freezing, str(original.model.path), folder)))
        graph.write_bytes(strip_graph_file(identify(graph, graph.name)).SerializeToString())
        return graph, tools.converter_worker.run(ShrinkGraph(str(graph)))
    except WorkerError:
        return None
