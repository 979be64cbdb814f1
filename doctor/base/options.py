"""What the user asked for, the same from the command line and from Python."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    path: str | None = None
    log: str | None = None
    config: str | None = None
    pipeline_config: str | None = None
    train_dir: str | None = None
    openvino: str | None = None
    python: str | None = None
    environment: str | None = None
    shell: str | None = None
    fix: str | None = None
    outputs: tuple[str, ...] = ()
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    strict: bool = False
    verbose: bool = False
    reproducer: str | None = None
    replaceable: tuple[tuple[str, str], ...] = ()
    """The manifest of the `fix` folder when this run began. What another run writes meanwhile is not written over."""


@dataclass(frozen=True)
class VerifyOptions:
    image: str | None = None
    converter: str | None = None
    converter_python: str | None = None
    converter_args: tuple[str, ...] = ()
    ir: str | None = None
    embed_image: bool = False
    timeout: float = 900
    signature: str | None = None
    detection_output: bool = False
    layout: str = "nhwc"
    bgr: bool = False
