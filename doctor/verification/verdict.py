"""Judges an IR against the original: is the translation right, and what does the saved precision cost?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from zoodoctor.base import progress
from zoodoctor.base.options import VerifyOptions
from zoodoctor.base.prose import format_list, join_sentences
from zoodoctor.measurements.verification import Comparison, Verdict
from zoodoctor.verification.runtimes.records import RunReport
from zoodoctor.workers.arrays import Arrays

from .binding import Binding, bind_ports, narrow_inputs
from .candidate import Candidate
from .data.generated import Generator
from .data.samples import Sample, find_picture_port
from .detection_view import draw_detections
from .inner_tensors import Inspector
from .inputs import Inputs
from .reference import InputRejected, OriginalRunner, Reference, build_reference
from .runtimes.openvino import DescribeIr
from .runtimes.records import Interface, Noise, PortSpec
from .scoring import Score, score_on_data
from .tasks.outputs import OutputsResult, compare_approximately, compare_outputs, measure_error, measure_losses
from .tasks.tensors import EXACT, ROUNDED

_OWN_SAMPLES = 6
_FP16_LIMIT = 0.02
_TOLERANCES = "Each value may differ by as much as rounding moves it in the original itself."
_TABLE_TOLERANCES = "The best and all confident detections need a partner within 0.02, in both directions."
_GIVE_DATA = "Give inputs to which the model responds, with --data or --image."


@dataclass
class Judge:
    runner: OriginalRunner
    interface: Interface
    inputs: Inputs
    verifying: VerifyOptions
    _references: dict[object, Reference] = field(default_factory=dict)

    def get_reference(self, ports: tuple[PortSpec, ...] | None = None, preprocessing: str | None = None) -> Reference:
        """`ports` are the original's inputs, with the sizes that an IR has fixed."""
        usual = self.inputs.generator
        key = ports, preprocessing = ports or usual.inputs, preprocessing or usual.preprocessing
        if key not in self._references:
            progress.announce("Running the original")
            picture = usual.picture and find_picture_port(ports, decodes=not usual.picture.axes)
            generator = replace(usual, inputs=ports, picture=picture, preprocessing=preprocessing)
            own = list(islice(self.read_data(generator), _OWN_SAMPLES))
            self._references[key] = build_reference(self.runner, generator, own)
        return self._references[key]

    def prefetch_reference(self) -> None:
        """Run the original now, while the converter works. A rejection can wait, since an IR may fix the sizes."""
        with suppress(InputRejected):
            self.get_reference()

    def fix_inputs(self, ports: tuple[PortSpec, ...]) -> None:
        """Feed only these shapes from now on."""
        usual = self.inputs.generator
        picture = usual.picture and find_picture_port(ports, decodes=not usual.picture.axes)
        self.interface = replace(self.interface, inputs=ports)
        self.inputs = replace(self.inputs, generator=replace(usual, inputs=ports, picture=picture))

    def read_data(self, generator: Generator) -> Iterator[Sample]:
        return replace(self.inputs, data_range=generator.preprocessing or self.inputs.data_range).read_data(generator)

    def open_ir(self, xml: Path, is_ours: bool = True) -> Candidate:
        """Raises Unbindable."""
        tools = self.runner.tools
        ir = tools.converter_worker.run(DescribeIr(str(xml)))
        candidate = Candidate(xml, Binding(ir, {}, {}), tools, tools.converter_worker, is_ours)
        if candidate.remainder:
            return candidate
        detects = any((port.shape and port.shape[-1] == 4) or "boxes" in port.name for port in self.interface.outputs)
        detects = (detects or self.runner.original.model.is_lite) and len(self.interface.outputs) > 2
        optional = list(self.runner.original.switches)
        return replace(
            candidate, binding=bind_ports(self.interface, ir, self.inputs.generator.picture, optional, detects)
        )

    def find_reference(self, candidate: Candidate, preprocessing: str | None = None) -> Reference:
        ports = narrow_inputs(self.interface, candidate.binding, self.inputs.generator.picture)
        return self.get_reference(ports, preprocessing)

    def score(self, candidate: Candidate, reference: Reference) -> Score:
        dataset = self.inputs.dataset
        assert dataset is not None
        samples = self.read_data(reference.generator)
        return score_on_data(reference, candidate, samples, dataset.count, dataset.classes, self.verifying.embed_image)

    def compare(self, candidate: Candidate, reference: Reference) -> Comparison:
        progress.announce("Running the IR")
        # A quantised original rounds far more coarsely than FP16 does, so there is only one question.
        exact = candidate if self.interface.is_quantized else candidate.in_fp32
        has_twin = exact is not candidate
        candidates = [exact, candidate] if has_twin else [candidate]
        runs = [one.start(reference.samples) for one in candidates]
        results = [candidate.collect(run, reference.outputs, reference.detections) for run in runs]
        comparison = Comparison(Verdict.DIFFERS, "", binding=candidate.binding.describe(), tolerances=_TOLERANCES)
        for result in results:
            if failure := _describe_failed_call(reference.samples, result.report):
                return replace(comparison, summary=failure)
        comparison = self._check_translation(comparison, exact, reference, results[0].outputs, has_twin)
        as_saved = results[-1].outputs
        if reference.detections and reference.detections.scores in as_saved[0]:
            comparison = replace(comparison, view=draw_detections(reference, as_saved, self.verifying.embed_image))
        is_rounded = candidate.binding.ir.has_fp16_weights and not self.interface.is_quantized
        if is_rounded and comparison.verdict is Verdict.AGREES:
            comparison = self._check_rounding(comparison, candidate, reference, as_saved)
        return self._add_score(comparison, candidate, reference) if self.inputs.dataset else comparison

    def _choose_noise(self, candidate: Candidate, is_twin: bool) -> Noise:
        if self.interface.is_quantized:
            return Noise.QUANTIZED
        return Noise.FP16_WEIGHTS if candidate.binding.ir.has_fp16_weights and not is_twin else Noise.FP32

    def _compare_outputs(self, reference: Reference, actual: list[Arrays], noise: Noise) -> OutputsResult:
        """Most IRs pass the tightest test. Only for the others is the original's sensitivity measured."""
        steps = {port.name: port.step for port in self.interface.outputs}
        compare = partial(compare_outputs, reference.outputs, actual, reference.detections, steps)
        tolerance = EXACT if noise is Noise.FP32 else ROUNDED
        result = compare()
        if result.faults:
            progress.announce("Measuring how far rounding moves the original")
            # For tensors, one run allows less than several, so a pass needs no more. Boxes need them all.
            result = compare(tolerance, reference.shake(noise, None if reference.detections else 1))
            if result.faults or result.unchanging:
                result = compare(tolerance, reference.shake(noise))
        if result.faults and noise is not Noise.QUANTIZED:
            wider = Noise.LONG_SUMS if noise is Noise.FP32 else noise
            result = compare(tolerance, reference.shake(wider), reference.shake(Noise.NEAR_TIES))
        return result

    def _check_translation(
        self, comparison: Comparison, candidate: Candidate, reference: Reference, actual: list[Arrays], is_twin: bool
    ) -> Comparison:
        binding, noise = candidate.binding, self._choose_noise(candidate, is_twin)
        if not actual[0]:
            return replace(
                comparison,
                summary=f"The IR's outputs cannot be paired with the original's: {format_list(binding.faults)}.",
            )
        if binding.table is not None and reference.detections:
            result = compare_approximately(
                reference.outputs, actual, reference.detections, 0.9 if noise is Noise.FP32 else 0.7
            )
            comparison = replace(comparison, tolerances=_TABLE_TOLERANCES)
        else:
            result = self._compare_outputs(reference, actual, noise)
        comparison = replace(comparison, compared=result.compared, matched=result.matched)
        fed = f"On {reference.describe_inputs()}"
        inspector = Inspector(reference, candidate, noise)
        if (result.faults or result.blind) and _is_random(reference):
            summary = "The original gives other results for the same input each time, so no IR can be compared with it."
            remedy = "Export it for inference, with dropout and augmentation switched off."
            return replace(comparison, verdict=Verdict.INCONCLUSIVE, summary=summary, remedy=remedy)
        faults, remark = binding.faults + result.faults, ""
        if result.blind and not faults:
            inner = inspector.look_before(result.blind)
            faults, blind = inner.faults, format_list(result.blind)
            is_fixed = inner.is_constant and len(result.blind) < len(actual[0])
            if inner.proven:
                remark = f"{blind} would hide a fault, so {format_list(inner.proven, 2)} before it was compared too."
            elif result.unchanging and not (faults or is_fixed or _are_minor(result.blind, actual[0], reference)):
                summary = f"{fed}, {blind} showed nothing that a wrong IR would miss, nor did the tensors before it."
                return replace(comparison, verdict=Verdict.INCONCLUSIVE, summary=summary, remedy=_GIVE_DATA)
        if faults:
            is_late = bool(result.wrong_samples) and 0 not in result.wrong_samples
            first = None
            if binding.table is None and not binding.faults and not (is_late and self.interface.has_state):
                first = inspector.find_divergence(reference.samples[min(result.wrong_samples, default=0)])
            return replace(
                comparison,
                summary=f"{fed}, {format_list(faults, 2)}.",
                first_divergence=first,
                differs_only_later=is_late,
            )
        measured = _describe_agreement(result, reference, noise)
        summary = join_sentences(
            f"{fed}, {measured}{' in FP32' if is_twin else ''}.", remark, self._describe_stand_ins()
        )
        return replace(comparison, verdict=Verdict.AGREES, summary=summary)

    def _describe_stand_ins(self) -> str:
        names = self.interface.stand_ins
        if not names:
            return ""
        how = "TensorFlow" if all(name.startswith("Flex") for name in names) else "zoodoctor's separate NumPy version"
        return f"LiteRT lacks {format_list(names)}, so there the original was computed by {how}."

    def _check_rounding(
        self, comparison: Comparison, candidate: Candidate, reference: Reference, actual: list[Arrays]
    ) -> Comparison:
        losses = measure_losses(reference.outputs, actual, reference.detections, _FP16_LIMIT)
        errors = [measure_error(*pair, reference.detections) for pair in zip(reference.outputs, actual, strict=True)]
        cost = f"With its FP16 weights the outputs are off by up to {max(errors):.2%} of their largest value."
        if reference.detections:
            kept = compare_approximately(reference.outputs, actual, reference.detections, 1)
            cost = f"With its FP16 weights, {kept.matched} of the {kept.compared} best detections match."
        comparison = replace(comparison, summary=join_sentences(comparison.summary, cost))
        if not is_lost_throughout(reference, losses):
            return comparison
        first = Inspector(reference, candidate, Noise.FP16_WEIGHTS).find_divergence(
            reference.samples[int(np.argmax(losses))]
        )
        return _blame_rounding(replace(comparison, first_divergence=first))

    def _add_score(self, comparison: Comparison, candidate: Candidate, reference: Reference) -> Comparison:
        score = self.score(candidate, reference)
        summary = join_sentences(comparison.summary, f"On your data: {format_list(score.metrics)}.")
        comparison = replace(comparison, summary=summary, metrics=score.metrics, worst_samples=score.worst_samples)
        max_drop = self.verifying.max_drop
        if comparison.verdict is Verdict.DIFFERS or score.judge(max_drop) is not Verdict.DIFFERS:
            return comparison
        exact = candidate.in_fp32
        if exact is not candidate and self.score(exact, reference).judge(max_drop) is not Verdict.DIFFERS:
            return _blame_rounding(comparison)
        return replace(comparison, verdict=Verdict.DIFFERS)


def _describe_failed_call(samples: Sequence[Sample], report: RunReport) -> str | None:
    for sample, error in zip(samples, report.errors, strict=False):
        if error:
            shapes = format_list(list(values.shape) for values in sample.feed.values())
            return f"The IR fails on an input of {shapes}, which the original takes: {error}"
    return None


def _are_minor(names: Sequence[str], outputs: Arrays, reference: Reference) -> bool:
    """A count or a flag beside outputs that vary says little, and hides little."""
    if reference.detections and reference.detections.scores in names:
        return False
    return len(names) < len(outputs) and all(outputs[name].size <= 2 for name in names)


def _describe_agreement(result: OutputsResult, reference: Reference, noise: Noise) -> str:
    if reference.detections:
        return f"{result.matched} of {result.compared} detections match"
    if noise is Noise.QUANTIZED:
        return "every output agrees within the original's own rounding noise"
    return f"every output agrees, with a largest difference of {result.error:.2g}"


def _blame_rounding(comparison: Comparison) -> Comparison:
    return replace(
        comparison,
        verdict=Verdict.DIFFERS,
        is_rounding_loss=True,
        restored_by="FP32 weights in place of FP16",
        remedy="Some weights overflow FP16 or lose too much in it. Convert with --compress_to_fp16=False.",
    )


def is_lost_throughout(reference: Reference, losses: Sequence[float]) -> bool:
    """A loss counts on the user's own samples, or in every range that the model may well expect."""
    groups: dict[str, list[bool]] = defaultdict(list)
    for sample, loss in zip(reference.samples, losses, strict=True):
        groups[sample.preprocessing if sample.is_generated else "own"].append(loss > 0)
    likely = [name for name in groups if name == "own"] or [name for name in groups if name.startswith("0..")]
    return all(np.mean(groups[name]) >= 0.5 for name in likely or groups)


def _is_random(reference: Reference) -> bool:
    names = (node.op.lower() for node in reference.runner.original.operations)
    if not any("random" in name or "multinomial" in name for name in names):
        return False
    again = reference.runner.start(reference.samples).wait().outputs
    return any(measure_error(*pair, None) > 1e-4 for pair in zip(reference.outputs, again, strict=True))
