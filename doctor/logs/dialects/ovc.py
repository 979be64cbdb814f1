"""ovc and openvino.convert_model. They log as Model Optimizer does, and fail in the runtime's words."""

from zoodoctor.logs.dialect import Dialect, Part, Tool

DIALECT = Dialect(
    Tool.OVC,
    programs=r"ovc|openvino\.tools\.ovc",
    clues=r"\bovc\b(?! or| repr)(?<!transition.ovc)|\[--output_model |\b(?:ov|openvino)\.convert_model\((?!\))"
    r"|Cannot recognize input model|is not found among model|is not existing file or directory"
    r"|removing argument \"?compress_to_fp16|Input should be in the following format"
    r"|unconverted_ops_report|frontends.tensorflow_lite",
    lines={Part.FAILURE: r"FrontEnd\ API\ failed"},
    fatal=r"Cannot recognize|OpConversionFailure",
    wrappers=r"FrontEnd API failed with \w+: ?:?|Model wasn't fully converted\.(?: Failed operations detailed log:)?"
    r"|^Summary:|^-- \w+ with a message:|^-- |^To facilitate the conversion.*|^Loading input model$",
    flags=(
        "--output_model", "--compress_to_fp16", "--input", "--output", "--verbose",
    ),
)  # fmt: skip
