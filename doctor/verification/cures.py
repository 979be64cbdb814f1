"""The cures, in order of least change. One is kept only if its IR agrees with the original."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from zoodoctor.base import progress
from zoodoctor.base.prose import listed
from zoodoctor.models.graph_model import GraphModel
from zoodoctor.models.model import open_model
from zoodoctor.readers.sniff import identify
from zoodoctor.workers.launcher import ChildFailed

from .bench import Bench, InputRejected
from .comparison import Comparison
from .detection_output import detection_recipes
from .original import Original, run_recipe
from .script import Recipe

TRANSLATIONS = {
    "CombinedNonMaxSuppression": "combined_non_max_suppression",
    "ResizeBicubic": "resize_bicubic",
    "ScaleAndTranslate": "scale_and_translate",
    "Dilation2D": "dilation",
    "SegmentMean": "segment_mean",
}
_DECODERS = ("DecodeJpeg", "DecodePng", "DecodeBmp", "DecodeImage")
_NOT_CURED_BY_A_CUT = re.compile(r"Random|Rng|String|Lookup|Regex|XlaCallModule")
_KEEPS_FP32 = re.compile(r"--compress_to_fp16=?[fFnN0]")


@dataclass(frozen=True)
class Cured:
    recipe: Recipe
    ir: Path
    comparison: Comparison


def find_cure(bench: Bench, plain_disagrees: bool) -> Cured | None:
    wants_fp32 = bool(_KEEPS_FP32.search("".join(bench.verifying.converter_args)))
    for recipe, is_cut in _recipes(bench):
        attempts = [replace(recipe, compresses=False)] if wants_fp32 else list(_precisions(recipe, bench))
        # With no step of its own, the first is the plain conversion again.
        for attempt in attempts[plain_disagrees and recipe.lines == _direct(bench.original).lines :]:
            progress.doing(f"Trying to {attempt.steps[-1] if attempt.steps else 'convert it again'}")
            try:
                folder = run_recipe(attempt, bench.tools.python, bench.children, "The cure")
                variation = "reversed" if bench.verifying.bgr else "same"
                judge = _up_to_the_cut(bench, folder) if is_cut else bench
                comparison = judge.compare(folder / "model.xml", variation)[variation]
            except (ChildFailed, InputRejected):
                break
            if comparison.agrees:
                return Cured(attempt, folder / "model.xml", comparison)
    return None


def _direct(original: Original) -> Recipe:
    """ovc reads neither a bare checkpoint's graph nor its prefix."""
    if original.frozen and "frozen_checkpoint" in (original.freezing or ""):
        return original.frozen.then("model = converted(graph, scratch)")
    return original.recipe.then("model = ov.convert_model(path)")


def _precisions(recipe: Recipe, bench: Bench) -> Iterator[Recipe]:
    yield recipe
    if not bench.detects:
        step = "keep FP32 for the weights that FP16 cannot hold"
        yield replace(recipe.then("compress_what_fits(model)", step=step), compresses=False)
    yield replace(recipe.then(step="keep all weights in FP32", change="The .bin is twice as large."), compresses=False)


def _recipes(bench: Bench) -> Iterator[tuple[Recipe, bool]]:
    original = bench.original
    missing = list(dict.fromkeys(o.node.op for o in bench.conversion.by("ovc").obstacles(original.model)))
    if not missing and not bench.verifying.detection_output:
        yield _direct(original), False
    if (recipe := original.frozen) is None or any(map(_NOT_CURED_BY_A_CUT.search, missing)):
        return
    recipe = recipe.then(
        step=""
        if recipe.steps[-1:] and recipe.steps[-1].startswith("freeze")
        else "freeze it" * _has_variables(original)
    )
    if any(op in _DECODERS for op in missing):
        change = "The application decodes the picture, and feeds RGB bytes as [height, width, channels]."
        recipe = recipe.then(
            "graph = with_pixel_input(graph, outputs)", step="replace image decoding by a pixel input", change=change
        )
    known = [op for op in missing if op in TRANSLATIONS]
    table = ", ".join(f"{op!r}: {TRANSLATIONS[op]}" for op in known)
    converting = f"model = converted(graph, scratch{f', {{{table}}}' * bool(known)})"
    translating = f"translate {listed(known)}" * bool(known)
    unknown = [op for op in missing if op not in known and op not in _DECODERS]
    if bench.verifying.detection_output:
        yield from ((built, False) for built in detection_recipes(bench, recipe, converting))
        return
    if not unknown and (missing or _has_variables(original)):
        yield recipe.then(converting, step=translating), False
    if left := unknown or known:
        cutting = f"graph, outputs = ending_in(graph, cut_before(graph, outputs, {left!r}))"
        change = f"The IR ends before {listed(left)}. That, and all that follows it, is left to the application."
        yield recipe.then(cutting, step=f"cut before {listed(left)}", change=change).then(converting), True


def _has_variables(original: Original) -> bool:
    return isinstance(original.model, GraphModel) and original.model.is_saved_model


def _up_to_the_cut(bench: Bench, folder: Path) -> Bench:
    """TensorFlow runs the graph that was converted, whose ends are inner tensors of the original."""
    model = open_model(identify(folder / "frozen.pb", bench.original.model.file.shown))
    if model is None or all(node.op in ("Placeholder", "Identity") for node in model.operations):
        raise InputRejected("nothing is left before the cut")
    return Bench(bench.conversion, Original(model, Recipe()), bench.tools, bench.verifying, bench.children)
