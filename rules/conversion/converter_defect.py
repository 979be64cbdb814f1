from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Alternative, Result
from zoodoctor.engine.hypothesis import Hypothesis, Origin, Test
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.kit import clues
from zoodoctor.logs.symptom import Phase
from zoodoctor.logs.transcript import Hit

_FIX = "Try a newer release, or ovc. If it fails there too, report it with the page that --html writes."
_OTHER_CAUSE = Alternative(
    "unexplained-failure", "this rests on where the crash happened; a newer release that converts the model confirms it"
)


def _was_given_no_shape(case: Case, hit: Hit) -> bool | Result:
    was_given = clues.was_given_a_shape(case, hit)
    return was_given if isinstance(was_given, Result) else not was_given


class ConverterDefect(Rule):
    """The converter crashes in one of its own passes on a valid graph.

    This is the last resort: most INTERNAL ERROR banners have another cause, which other rules name first. A crash
    elsewhere than in a known pass is reported as unexplained.
    """

    id = "converter-defect"
    stage = Stage.CONVERSION
    hypotheses = (
        Hypothesis(
            ("INTERNAL ERROR", "not aligned:"),
            "Model Optimizer crashed while fusing layers, which points to a defect of its own",
            f"Add --disable_fusing on a release that has it. {_FIX}",
            Origin.SEVERAL,
            context=("fuse_linear_ops", "passes/fusing", "passes\\fusing", "fuse_mul_add", "in fuse_"),
            command=clues.correct_command(
                lambda c, case, _: c.set("--disable_fusing") if case.release.knows_flag("--disable_fusing") else None
            ),
            alternatives=(_OTHER_CAUSE,),
        ),
        Hypothesis(
            ("Unexpected exception happened during extracting attributes for node {node}",),
            "Model Optimizer crashed while reading a node's attributes, which points to a defect of its own",
            _FIX,
            Origin.SEVERAL,
            alternatives=(_OTHER_CAUSE,),
        ),
        Hypothesis(
            ("While validating node", "NodeValidationFailure"),
            "The converter built a graph whose shapes do not fit: {said}",
            _FIX,
            Origin.SEVERAL,
            when=lambda case, hit: clues.get_phase(case, hit) is Phase.CONVERTING,
            tests=(Test("it was given no input shape", _was_given_no_shape),),
            values=clues.quote_message,
            alternatives=(_OTHER_CAUSE,),
        ),
        Hypothesis(
            ("Argument element types are inconsistent", "Arguments do not have the same element type"),
            "The converter built the mean or the scale into the model with the wrong type",
            "Convert with another release, or leave out --mean_values and --scale_values "
            "and normalise in the application.",
            Origin.USUAL,
            context=("data_mul_", "data_add_", "/scale/", "/mean/"),
        ),
        Hypothesis(
            ("While validating node",),
            "The IR does not pass OpenVINO's own checks while it is quantised: {said}",
            "Use the NNCF that belongs to this OpenVINO release, or give the model static shapes before quantising.",
            Origin.SEVERAL,
            when=lambda case, hit: clues.get_phase(case, hit) is Phase.QUANTISING,
            values=clues.quote_message,
            alternatives=(
                Alternative("inference-input-mismatch", "compare a calibration sample's shape with the model's input"),
            ),
        ),
    )
