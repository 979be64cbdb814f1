"""The Object Detection API's exporters, and tf.saved_model.save."""

from zoodoctor.logs.dialect import Dialect, Part, Tool

DIALECT = Dialect(
    Tool.EXPORTER,
    programs=r"(?:object_detection\.)?(?:export_inference_graph|exporter_main_v2|export_tflite_(?:ssd_graph|graph_tf2))"
    r"(?:\.py)?",
    clues=r"export_inference_graph|exporter(_main_v2|_lib_v2)?\.py|export_tflite|freeze_graph",
    lines={
        Part.SUCCESS: r"""
            (?:[IW].{0,80}?)?(?:Writing\ pipeline\ config\ file | SavedModel\ written\ to | Assets\ written\ to)
            | Saved\ artifact\ at""",
    },
    subject_flags=("--pipeline_config_path",),
    flags=(
        "--pipeline_config_path", "--input_type", "--input_shape", "--trained_checkpoint_prefix",
        "--trained_checkpoint_dir", "--output_directory", "--config_override", "--write_inference_graph",
        "--max_detections", "--add_postprocessing_op",
    ),
)  # fmt: skip
