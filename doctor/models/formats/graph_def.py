"""A GraphDef, binary or text, and the meta graph that wraps one."""

from zoodoctor.models.graph_model import GraphModel
from zoodoctor.readers.files import File, Kind


class GraphDef(GraphModel):
    @staticmethod
    def recognises(file: File) -> bool:
        return file.kind in (Kind.GRAPH, Kind.TEXT_GRAPH, Kind.META_GRAPH)


FORMAT = GraphDef
