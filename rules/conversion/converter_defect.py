from zoodoctor.engine.finding import Alternative, Weight
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.engine.sign import Sign
from zoodoctor.kit import clues

_FIX = "Try a newer release, or ovc. If it fails there too, report it with the page that --html writes."
_OTHER_CAUSE = Alternative(
    "unexplained-failure", "this rests on where the crash happened; a newer release that converts the model confirms it"
)


class ConverterDefect(Rule):
    """The converter crashes in one of its own passes on a valid graph.

    This is the last resort: most INTERNAL ERROR banners have another cause, which other rules name first. A crash
    elsewhere than in a known pass is reported as unexplained.
    """

    id = "converter-defect"
    stage = Stage.CONVERSION
    signs = (
        Sign(
            ("INTERNAL ERROR", "not aligned:"),
            "Model Optimizer crashed while fusing layers, which points to a defect of its own",
            f"Add --disable_fusing on a release that has it. {_FIX}",
            context=("fuse_linear_ops", "passes/fusing", "passes\\fusing", "fuse_mul_add", "in fuse_"),
            command=clues.corrected(
                lambda c, case, _: c.set("--disable_fusing") if case.release.knows_flag("--disable_fusing") else None
            ),
            weight=Weight.WEAK,
            alternatives=(_OTHER_CAUSE,),
        ),
        Sign(
            ("Unexpected exception happened during extracting attributes for node {node}",),
            "Model Optimizer crashed while reading a node's attributes, which points to a defect of its own",
            _FIX,
            weight=Weight.WEAK,
            alternatives=(_OTHER_CAUSE,),
        ),
        Sign(
            ("While validating node", "NodeValidationFailure"),
            "The converter built a graph whose shapes do not fit, though it was given no shape: {said}",
            _FIX,
            values=clues.said,
            when=lambda case, _: (
                case.run and case.run.is_conversion and not clues.may_have_been_given_a_shape(case.run)
            ),
            weight=Weight.WEAK,
            alternatives=(_OTHER_CAUSE,),
        ),
    )
