"""Of a project's models, the one to convert; and whether a log is about it."""

import re

from .. import places
from ..finding import Evidence
from ..project.models import Export, Model
from ..project.project import Project
from ..readers.files import Kind
from ..readers.log.run import Run


def choose_export(project: Project, run: Run | None) -> Export | None:
    """The log's, else the user's own before a download, and the newest of those."""
    logged = places.slashed(run.invocation.source or "").split("/") if run else []

    def merit(export: Export) -> tuple[object, ...]:
        has_graph = any(model.file.kind is not Kind.META_GRAPH for model in export.models)
        is_own = not export.is_download and not export.is_training_output
        return export.folder.name in logged[-3:], has_graph, is_own, bool(export.pipeline), project.modified(export)

    exports = [export for export in project.exports if export.models or export.checkpoint]
    runs = [found for folder in project.training_folders if (found := project.run_of(folder))]
    return max(exports, key=merit, default=None) or next(iter(runs), None)


def choose_model(export: Export) -> Model | None:
    """The first graph that can be converted as it is; failing that, the one that comes nearest."""
    readable = [model for model in export.models if model.meta]
    for model in readable:
        if model.served and not model.is_unfrozen and not model.is_for_tflite:
            return model
    graphs = [model for model in readable if model.file.kind is not Kind.META_GRAPH and not model.is_for_opencv]
    return next(iter(graphs or readable), None)


def contradiction(run: Run, model: Model) -> Evidence | None:
    """A line of a converter's log that cannot have been printed for this graph."""
    if not run.is_conversion or model.meta is None or model.served is None:
        return None
    names = model.meta.graph.nodes.keys() | model.served.graph.nodes.keys()
    for hit in run.find_all('Cannot infer shapes or values for node "{node}"', 'network input node "{node}"'):
        # The converter names its own nodes by adding to the name of the one they come from.
        parts = re.sub(r"\s", "", hit["node"]).split("/")
        is_known = any("/".join(parts[:length]) in names for length in range(1, len(parts) + 1))
        scopes = ("Postprocessor", "Preprocessor", "FeatureExtractor", "StatefulPartitionedCall", "_tensor")
        if not is_known and parts[0].endswith(scopes):
            return run.quote(hit.line)
    for hit in run.find_all(
        'Node "{node}" does not exist in the graph. Failed to match sub-graph by points "{id}"', anywhere=True
    ):
        # Later replacements may miss a node because an earlier one deleted it.
        if hit["node"] in model.served.graph.nodes and hit["id"].endswith(
            ("SSDPostprocessorReplacement", "ProposalReplacement")
        ):
            return run.quote(hit.line)
    return None
