"""A file that holds a graph, and an export as the files that describe one model."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..detection.recognition import recognise
from ..detection.roles import Detector, RolesUnknown
from ..detection.served import Served, served_graph
from ..errors import Damaged
from ..finding import Evidence
from ..readers.files import File, Kind
from ..readers.graph import Node
from ..readers.graph_files import MetaGraph, read_meta_graphs
from .checkpoints import Checkpoint
from .pipeline import Pipeline
from .weights import rfcn_classes, ssd_classes

TFLITE_OP = "TFLite_Detection_PostProcess"
TFLITE_INPUT = "normalized_input_image_tensor"
_OPENCV_OPS = frozenset({"PriorBox", "DetectionOutput", "Flatten"})


@dataclass(eq=False)
class Model:
    file: File

    @cached_property
    def _reading(self) -> list[MetaGraph] | Damaged:
        try:
            return read_meta_graphs(self.file)
        except Damaged as damage:
            return damage

    @property
    def metas(self) -> list[MetaGraph]:
        return [] if isinstance(self._reading, Damaged) else self._reading

    @property
    def meta(self) -> MetaGraph | None:
        return next((meta for meta in self.metas if meta.tags == ("serve",)), next(iter(self.metas), None))

    @cached_property
    def _serving(self) -> Served | Damaged | None:
        try:
            return served_graph(self.meta, self.file.shown) if self.meta and not self.is_for_opencv else None
        except Damaged as damage:
            return damage

    @property
    def served(self) -> Served | None:
        return self._serving if isinstance(self._serving, Served) else None

    def damage(self, thoroughly: bool) -> Damaged | None:
        """Thoroughly, its edges are followed too."""
        results = (self._reading, self._serving) if thoroughly else (self._reading,)
        return next((result for result in results if isinstance(result, Damaged)), None)

    @cached_property
    def recognition(self) -> Detector | RolesUnknown | None:
        try:
            return recognise(self.served) if self.served else None
        except RolesUnknown as unknown:
            return unknown

    @property
    def detector(self) -> Detector | None:
        return self.recognition if isinstance(self.recognition, Detector) else None

    @property
    def is_saved_model(self) -> bool:
        return self.file.kind in (Kind.SAVED_MODEL, Kind.TEXT_SAVED_MODEL)

    @property
    def is_unfrozen(self) -> bool:
        """It has variables and none of their values."""
        return not self.is_saved_model and self.meta is not None and bool(self.meta.graph.variables)

    @property
    def can_be_frozen(self) -> bool:
        """Its outputs are plain to see, and it takes its input from outside, as a training graph does not."""
        served = self.served
        return bool(served and served.outputs_are_certain and served.graph.placeholders)

    @property
    def lacks_collections(self) -> bool:
        meta = self.meta
        is_meta = self.file.kind is Kind.META_GRAPH
        return bool(is_meta and meta and not meta.collections.get("trainable_variables") and meta.graph.variables)

    @property
    def is_for_opencv(self) -> bool:
        """OpenCV's tf_text_graph scripts write text that only looks like a GraphDef."""
        meta = self.meta
        return self.file.kind is Kind.TEXT_GRAPH and bool(meta and _OPENCV_OPS & meta.graph.operation_counts.keys())

    @property
    def is_for_tflite(self) -> bool:
        meta = self.meta
        return bool(meta and (TFLITE_OP in meta.graph.operation_counts or TFLITE_INPUT in meta.graph.nodes))

    @property
    def input_size(self) -> tuple[int, int] | None:
        """Height and width, where the graph fixes them."""
        shapes = [node.shape or () for node in self.served.graph.placeholders] if self.served else []
        return next(((s[1], s[2]) for s in shapes if len(s) == 4 and min(s[1:3]) > 0), None)

    def classes(self, has_background: bool = True) -> int | None:
        """As the widths of the heads give it."""
        if self.detector is None:
            return None
        flow, stage = self.detector.flow, self.detector.last_stage
        widths = []
        for tensor in (stage.boxes, stage.logits):
            shapes = []
            for layer in tensor.layers:
                sources = flow.in_order(flow.ancestors(flow.producers[layer][1:]))
                shapes += [shape for name in sources if len(shape := flow.graph.nodes[name].shape or ()) in (2, 4)][:1]
            if len(shapes) != len(tensor.layers):
                return None
            widths.append(sum(shape[-1] for shape in shapes))
        if self.detector.proposals is None:
            return ssd_classes(widths[0], widths[1], has_background)
        return widths[1] - 1 if flow.op(stage.logits.layers[0]) == "MatMul" else rfcn_classes(*widths)

    @property
    def proposal_count(self) -> int | None:
        """The constant to which the second stage's logits are reshaped: [batch, proposals, classes]."""
        if self.detector is None or self.detector.proposals is None:
            return None
        flow = self.detector.flow
        shape = flow.graph.nodes[flow.producers[self.detector.last_stage.logits.reader][-1]].integers()
        return shape[1] if len(shape) == 3 and shape[1] > 0 else None

    def evidence(self, node: Node, remark: str = "") -> Evidence:
        line = self.meta.graph.lines.get(node.name) if self.meta else None
        return Evidence(self.file.shown, line, f"{node.name} ({node.op}){' ' if remark else ''}{remark}")


@dataclass(eq=False)
class Export:
    folder: Path
    models: list[Model] = field(default_factory=list)
    """Its graphs, the best one to convert first."""
    checkpoint: Checkpoint | None = None
    pipeline: Pipeline | None = None
    is_download: bool = False
    is_training_output: bool = False
