"""What the original gives for a set of inputs. It is run once, however many IRs are judged against it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from zoodoctor.base.prose import format_count, format_list
from zoodoctor.readers.graph import format_shape
from zoodoctor.workers.arrays import Arrays

from .data.generated import GUESSES, Generator
from .data.samples import Sample
from .original import Original
from .runtimes.original import RunOriginal
from .runtimes.records import Noise, Perturbation
from .tasks.detections import DetectionPorts, find_detection_ports
from .toolchain import PendingRun, Toolchain


class InputRejected(Exception):
    """The original takes none of the inputs. The message is its own."""


@dataclass(frozen=True)
class OriginalRunner:
    original: Original
    tools: Toolchain

    def start(
        self,
        samples: Sequence[Sample],
        perturbation: Perturbation | None = None,
        layers: Sequence[str] = (),
        digests: bool = False,
    ) -> PendingRun:
        files = self.tools.stage_feeds([sample.feed for sample in samples])
        request = RunOriginal(self.original.runnable, *files, perturbation, tuple(layers), digests)
        return PendingRun(self.tools.original_worker.submit(request), *files)


@dataclass
class Reference:
    runner: OriginalRunner
    generator: Generator
    samples: list[Sample]
    outputs: list[Arrays]
    _shaken: dict[Noise, list[list[Arrays]]] = field(default_factory=dict)

    @cached_property
    def detections(self) -> DetectionPorts | None:
        return find_detection_ports(self.outputs)

    def shake(self, noise: Noise, count: int | None = None) -> list[list[Arrays]]:
        """Return further runs of the original, in which rounding went other ways."""
        count = count or (6 if noise is Noise.QUANTIZED else 4)
        known = self._shaken.setdefault(noise, [])
        runs = [self.runner.start(self.samples, Perturbation(noise, seed)) for seed in range(len(known), count)]
        for run in runs:
            known.append([shaken or plain for shaken, plain in zip(run.wait().outputs, self.outputs, strict=True)])
        return known[:count]

    def describe_inputs(self) -> str:
        own = sum(not sample.is_generated for sample in self.samples)
        counts = []
        if own < len(self.samples):
            counts.append(format_count(len(self.samples) - own, "generated input"))
        if own:
            counts.append(f"{own} of your samples")
        first = self.samples[0].feed
        name = self.generator.picture.port.name if self.generator.picture else next(iter(first), None)
        shapes = [format_shape(sample.feed[name].shape) for sample in self.samples if name and sample.feed[name].ndim]
        kind = format_list(shapes) or "scalars"
        if any(values.dtype.kind == "f" for values in first.values()):
            kind += f", in {format_list(sample.preprocessing for sample in self.samples)}"
        return f"{' and '.join(counts)} ({kind})"


def build_reference(runner: OriginalRunner, generator: Generator, own_samples: Sequence[Sample]) -> Reference:
    """Where a model leaves sizes open, guess until it accepts. Single inputs that it rejects are left out."""
    rejection = ""
    tried: list[object] = []
    for guess in GUESSES:
        guessing = replace(generator, guess=guess)
        samples = [*own_samples, *guessing.generate()]
        kind = [(values.shape, values.dtype.kind in "iu" and guess.most_id) for values in samples[-1].feed.values()]
        if kind in tried:
            continue
        tried.append(kind)
        outputs, report = runner.start(samples).wait()
        rejection = rejection or next(filter(None, report.errors), "")
        accepted = [index for index, call in enumerate(outputs) if any(values.size for values in call.values())]
        has_run = not any(report.errors) and guess is GUESSES[-1]
        if len(accepted) >= min(3, len(own_samples) or 3) or has_run:
            kept = [index for index, call in enumerate(outputs) if call]
            return Reference(runner, guessing, [samples[i] for i in kept], [outputs[i] for i in kept])
    raise InputRejected(rejection or "it gives only empty outputs")
