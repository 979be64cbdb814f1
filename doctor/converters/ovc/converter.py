"""ovc, from 2023.1 on. It is also the way out where an older Model Optimizer cannot convert a model."""

import re
from collections import Counter
from dataclasses import replace

from zoodoctor.base import paths
from zoodoctor.commands.command_line import CommandLine, Option
from zoodoctor.commands.releases import FIRST_OVC, LATEST
from zoodoctor.converters import operations
from zoodoctor.converters.converter import Obstacle, Setting
from zoodoctor.converters.request import ConversionRequest
from zoodoctor.detection.detectors import find_detector
from zoodoctor.models.formats.keras import KerasModel
from zoodoctor.models.formats.tflite import TfliteModel
from zoodoctor.models.graph_model import GraphModel
from zoodoctor.models.model import Model
from zoodoctor.readers.graph import Node

from .command import build_ovc_command
from .keras_export import export_code, list_doubtful_operations

_STRING = 7
_FROM_TOKENIZERS = re.compile(r"String|StaticRegex|Regex|Sentencepiece|Wordpiece|CaseFold|Ragged|LookupTable|Equal$")


class Ovc:
    name = "ovc"
    rank = 2
    reads_json = False

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._release = setting.choice.release if setting.choice.release >= FIRST_OVC else LATEST

    def accepts(self, model: Model) -> bool:
        if isinstance(model, KerasModel):
            content = model.content
            loads = content and (not content.needs_keras_2 or "tf-keras" in self._setting.packages)
            return bool(content and loads and content.has_architecture and not content.holds_code)
        return isinstance(model, GraphModel) or (isinstance(model, TfliteModel) and not model.damage)

    def find_obstacles(self, model: Model) -> list[Obstacle]:
        if isinstance(model, TfliteModel):
            found = operations.find_frontend_obstacles(_without_spectra(model.operations), self._release, "tflite")
        else:
            nodes = _list_operations(model)
            found = operations.find_frontend_obstacles(nodes, self._release)
            if "openvino-tokenizers" in self._setting.packages:
                found = [obstacle for obstacle in found if not _FROM_TOKENIZERS.match(obstacle.node.op)]
            elif self._release <= LATEST:
                found += [Obstacle(node) for node in nodes if _looks_up_strings(node)][:1]
        return [obstacle._replace(is_certain=True) for obstacle in found]

    def build_command(self, request: ConversionRequest) -> CommandLine:
        model = request.model
        python = self._setting.python
        asked = request.asked._replace(shape=None)
        if find_detector(model):  # it takes bytes, and normalises them itself
            asked = asked._replace(mean=None, scale=None, scales=None)
        if not (isinstance(model, KerasModel) and model.content):
            return build_ovc_command(request.source, asked, python)
        if model.is_beyond_load_model:
            return CommandLine(("zoodoctor", "verify", request.source), (Option("--fix", "fixed"),))
        folder = re.sub(r"\W", "_", paths.get_base_name(request.source).partition(".")[0]) + "_saved_model"
        export = (python, "-c", export_code(model.content), request.source, folder)
        return replace(build_ovc_command(folder, asked, python), before=(export,))


def _list_operations(model: Model) -> list[Node]:
    if isinstance(model, KerasModel) and model.content:
        return list_doubtful_operations(model.content)
    return model.served.needed_nodes if isinstance(model, GraphModel) and model.served else []


def _without_spectra(nodes: list[Node]) -> list[Node]:
    """ovc has no complex numbers. It reads RFFT2D and COMPLEX_ABS only as one pattern, with a RESHAPE between them."""
    producers = {node.name: node for node in nodes}
    readers = Counter(name for node in nodes for name in node.inputs)
    fused = set()
    for magnitude in (node for node in nodes if node.op == "COMPLEX_ABS" and node.inputs):
        reshape = producers.get(magnitude.inputs[0])
        transform = producers.get(reshape.inputs[0]) if reshape and reshape.op == "RESHAPE" and reshape.inputs else None
        if reshape and transform and transform.op == "RFFT2D" and readers[transform.name] == readers[reshape.name] == 1:
            fused |= {magnitude, transform}
    return [node for node in nodes if node not in fused]


def _looks_up_strings(node: Node) -> bool:
    return node.op.startswith("LookupTableFind") and (keys := node.attr("Tin")) is not None and keys.type == _STRING


CONVERTER = Ovc
