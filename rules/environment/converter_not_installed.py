import re

from zoodoctor.kit import Rule, Sign, Stage, clues

_FIX = (
    "Model Optimizer is the `mo` command of the openvino-dev package, up to 2024.6; the openvino package has only ovc. "
    "Install openvino-dev and call mo, or import openvino.tools.mo. With an installer up to 2021.4, source setupvars "
    "or give the full path of mo_tf.py."
)
_SCRIPTS = ("mo.py", "mo_tf.py", "mo_onnx.py", "mo_caffe.py")


class ConverterNotInstalled(Rule):
    """The converter is absent, or is called by the name it had in another release.

    Up to 2021.4 it is `deployment_tools/model_optimizer/mo_tf.py` in the installer; up to 2024.6 the `mo` command of
    `openvino-dev`; from 2025 only `ovc`, in `openvino`. The Raspberry Pi packages have no converter.
    """

    id = "converter-not-installed"
    stage = Stage.ENVIRONMENT
    avoid = "Following a tutorial that calls mo_tf.py on a release from 2022 on."
    signs = (
        Sign(
            ("No module named '{module}'", "No module named {module}"),
            "The converter is not installed: Python has no module {module}",
            _FIX,
            when=lambda _, hit: re.fullmatch(
                r"mo(\..*|_tf)?|openvino(\.tools(\.(mo|ovc)\b.*)?)?", hit.word("module").rstrip(";")
            ),
            command=clues.pip_install("openvino-dev[tensorflow2]==2024.6.0"),
        ),
        Sign(
            (
                "cannot import name 'mo' from 'openvino",
                "openvino.tools' has no attribute 'mo'",
                *(
                    f"{name}: {words}"
                    for name in _SCRIPTS
                    for words in ("not found", "command not found", "No such file")
                ),
                *(f"{name}': [Errno 2]" for name in _SCRIPTS),
                *(f"No such file or directory: '...{name}'" for name in _SCRIPTS),
                *(f"'{name}' is not recognized" for name in ("mo", "ovc", *_SCRIPTS)),
                "No such file or directory: 'mo'",
                ": mo: command not found",
                ": mo: not found",
                "command not found: mo",
                "Command 'mo' not found",
            ),
            "The converter is not installed, or not under the name that was called",
            _FIX,
            command=clues.pip_install("openvino-dev[tensorflow2]==2024.6.0"),
        ),
        Sign(
            ("mo: command not found", "mo: not found"),
            "The converter is not installed, or not under the name that was called",
            _FIX,
            when=lambda _, hit: hit.line.text.lstrip().startswith("mo:"),
            command=clues.pip_install("openvino-dev[tensorflow2]==2024.6.0"),
        ),
        Sign(
            ("ovc: command not found", "ovc: not found", "command not found: ovc"),
            "ovc is not installed",
            "It comes with the openvino package, from 2023.1 on.",
            command=clues.pip_install("--upgrade", "openvino"),
        ),
    )
