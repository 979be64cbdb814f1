"""An IR that is being judged."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from zoodoctor.workers.arrays import Arrays
from zoodoctor.workers.process import Worker

from .binding import Binding
from .data.samples import Sample
from .runtimes.converting import FP32_TWIN, RunRemainder
from .runtimes.openvino import RunIr, Target
from .tasks.detections import DetectionPorts
from .toolchain import PendingRun, Results, Toolchain

REMAINDER_SCRIPT = "infer.py"


@dataclass(frozen=True)
class Candidate:
    xml: Path
    binding: Binding
    tools: Toolchain
    worker: Worker
    is_ours: bool = True
    """verify made it, so the files beside it can be trusted."""
    target: Target = field(default_factory=Target)

    @property
    def remainder(self) -> Path | None:
        """The script that runs the IR together with the part that stays in TensorFlow."""
        script = self.xml.with_name(REMAINDER_SCRIPT)
        return script if self.is_ours and script.exists() else None

    @property
    def in_fp32(self) -> "Candidate":
        """The same IR before its weights were rounded, if that is at hand."""
        twin = self.xml.parent / FP32_TWIN
        has_twin = self.is_ours and twin.exists() and self.binding.ir.has_fp16_weights and not self.remainder
        return replace(self, xml=twin) if has_twin else self

    def start(self, samples: Sequence[Sample], layers: Sequence[str] = (), digests: bool = False) -> PendingRun:
        if self.remainder:
            files = self.tools.stage_feeds([sample.feed for sample in samples])
            return PendingRun(self.worker.submit(RunRemainder(str(self.remainder), *files)), *files)
        files = self.tools.stage_feeds([self.binding.make_feed(sample) for sample in samples])
        return PendingRun(self.worker.submit(RunIr(str(self.xml), *files, self.target, tuple(layers), digests)), *files)

    def collect(self, run: PendingRun, expected: Sequence[Arrays], detections: DetectionPorts | None) -> Results:
        """Wait for a run, and return its outputs under the original's names."""
        results = run.wait()
        if self.remainder:
            return results
        pairs = zip(results.outputs, expected, strict=True)
        outputs = [
            self.binding.read_outputs(own, wanted, detections) if own and wanted else {} for own, wanted in pairs
        ]
        return Results(outputs, results.report)
