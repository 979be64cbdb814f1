"""OpenVINO decodes no pictures, so the input becomes the pixels that the decoder would give."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from zoodoctor.cures.core.graphs import (
    list_data_inputs,
    make_placeholder,
    prune_nodes,
    rebuild_graph,
)
from zoodoctor.cures.core.libraries import np, tf
from zoodoctor.cures.core.lowering import Example
from zoodoctor.cures.core.plan import Step, Work


@dataclass(frozen=True)
class ReplaceImageDecoding(Step):
    operations: tuple[str, ...] = ("DecodeBmp", "DecodeImage", "DecodeJpeg", "DecodePng")

    def apply(self, work: Work) -> None:
        for node in work.graph.node:
            node.input[:] = list_data_inputs(node)
            if node.op in self.operations:
                shape = [None, None, node.attr["channels"].i or 3]
                node.CopyFrom(make_placeholder(node.name, tf.uint8.as_datatype_enum, shape))
        work.graph = rebuild_graph(work.graph, prune_nodes(work.graph.node, work.outputs.values()))

    def describe(self) -> str:
        return "replace image decoding by a pixel input"

    def describe_change(self) -> str:
        return "The application decodes the picture, and feeds RGB bytes as [height, width, channels]."

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        yield Example(lambda data: tf.cast(tf.io.decode_png(data, 3), tf.float32) / 255, [()], "string")
