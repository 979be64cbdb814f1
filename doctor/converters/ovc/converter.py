"""ovc, from 2023.1 on. It is also the way out where an older Model Optimizer cannot convert a model."""

from dataclasses import replace

from zoodoctor.commands.command_line import CommandLine
from zoodoctor.converters import operations
from zoodoctor.converters.converter import Obstacle, Setting
from zoodoctor.converters.request import Request
from zoodoctor.models.graph_model import GraphModel
from zoodoctor.models.model import Model

from .command import ovc_command


class Ovc:
    name = "ovc"
    rank = 2

    def __init__(self, setting: Setting) -> None:
        self._release = setting.choice.release

    def accepts(self, model: Model) -> bool:
        return isinstance(model, GraphModel)

    def obstacles(self, model: Model) -> list[Obstacle]:
        served = model.served if isinstance(model, GraphModel) else None
        return operations.frontend_obstacles(served.varying_nodes, self._release) if served else []

    def command(self, request: Request) -> CommandLine:
        return ovc_command(request.source, replace(request.asked, shape=None))


CONVERTER = Ovc
