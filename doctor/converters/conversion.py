"""One model, with the converters that could convert it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from zoodoctor.commands.command_line import CommandLine
from zoodoctor.commands.mo_flags import find_shipped_path
from zoodoctor.commands.releases import Release
from zoodoctor.commands.shell import Shell, as_logged
from zoodoctor.detection.detectors import find_detector
from zoodoctor.models.graph_model import GraphModel
from zoodoctor.models.model import Model
from zoodoctor.readers.weight_range import StoredWeight, find_clamped_weights

from .converter import Converter, Setting, list_converters
from .mo.converter import ModelOptimizer
from .mo.plan import Plan
from .request import RequestedOptions, parse_shape


@dataclass(frozen=True, eq=False)
class Conversion:
    model: Model
    setting: Setting
    logged: CommandLine | None = None
    """The arguments of the user's own attempt."""

    @cached_property
    def _converters(self) -> dict[str, Converter]:
        return {kind.name: kind(self.setting) for kind in list_converters()}

    def unload(self) -> None:
        for name in ("_converters", "converter"):
            vars(self).pop(name, None)

    def make_converter(self, name: str) -> Converter:
        return self._converters[name]

    @cached_property
    def converter(self) -> Converter | None:
        """The converter that the user chose, or else the first that accepts the model."""
        if self.setting.choice.converter:
            chosen = self.make_converter(self.setting.choice.converter)
            if isinstance(self.model, GraphModel) or chosen.accepts(self.model):
                return chosen
        return next((converter for converter in self._converters.values() if converter.accepts(self.model)), None)

    @cached_property
    def is_refused(self) -> bool:
        """Whether the converter is sure to reject the model, or to write an empty IR."""
        model = self.model
        if isinstance(model, GraphModel) and (model.lacks_variables or model.lacks_signature):
            return True
        if self.converter is None or self.converter.reads_json:  # a JSON may replace what it cannot translate
            return False
        return any(one.is_certain for one in self.converter.find_obstacles(model))

    @property
    def plan(self) -> Plan | None:
        """What Model Optimizer would make of a graph."""
        optimizer = self.make_converter(ModelOptimizer.name)
        assert isinstance(optimizer, ModelOptimizer)
        return optimizer.plan(self.model) if isinstance(self.model, GraphModel) else None

    @cached_property
    def clamped_weights(self) -> list[tuple[StoredWeight, float]]:
        """The first few weights that FP16 would clamp.

        A detector's are not read, as that would slow `check` severalfold.
        """
        is_compressed = self.setting.choice.release >= Release(2023, 0) and not self.setting.export.pipeline
        if not is_compressed or find_detector(self.model):
            return []
        return list(islice(find_clamped_weights(self.model.list_kernels()), 3))

    @property
    def takes_checkpoint(self) -> bool:
        """Whether the meta graph converts as it is, without being frozen."""
        model, checkpoint = self.model, self.setting.export.checkpoint
        is_ready = isinstance(model, GraphModel) and model.is_inference_checkpoint and find_detector(model) is None
        is_ovc = self.converter is not None and not self.converter.reads_json
        return bool(is_ready and is_ovc and checkpoint and checkpoint.is_whole)

    @property
    def needs_json(self) -> bool:
        return bool(self.converter and self.converter.reads_json and find_detector(self.model))

    @property
    def asked(self) -> RequestedOptions:
        """The user's options that still make sense for this model. Their folders may be another machine's."""
        asked = (
            RequestedOptions.from_command(_keep_harmless_options(self.logged)) if self.logged else RequestedOptions()
        )
        asked = asked._replace(output_dir=None, inputs=None, outputs=None)
        asked = asked._replace(fp16=False) if self.clamped_weights else asked
        return asked if self._fits_input(asked.shape or "") else asked._replace(shape=None)

    def _fits_input(self, shape: str) -> bool:
        sizes, inputs = parse_shape(shape), self.model.inputs
        wanted = inputs[0].shape if len(inputs) == 1 else None
        if find_detector(self.model):
            wanted = (-1, -1, -1, 3)
        if wanted is None:
            return True
        return len(sizes) == len(wanted) and all(s > 0 and w in (-1, s) for s, w in zip(sizes, wanted, strict=True))

    @property
    def shipped_json(self) -> str | None:
        """A file of the release that is right for the model, as a command names it."""
        plan = self.plan
        names = plan.fitting_shipped if plan else []
        if plan is None or not names:
            return None
        if plan.given and plan.given.name in names:
            names = [plan.given.name]
        elif plan.given and plan.given.file:  # their own attributes are only in the regenerated file
            return None
        return find_shipped_path(names[0], plan.release, self.setting.installation)


def _keep_harmless_options(logged: CommandLine) -> CommandLine:
    """Drop the values that another shell than the reader's could act on."""
    kept = (option for option in logged.options if as_logged(option.value or "", Shell.POSIX) == (option.value or ""))
    return replace(logged, options=tuple(kept))
