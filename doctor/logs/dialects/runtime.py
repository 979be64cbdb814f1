"""The OpenVINO runtime, its plug-ins, and the Inference Engine before it. Its messages nest."""

from zoodoctor.logs.dialect import Dialect, Part, Tool

DIALECT = Dialect(
    Tool.RUNTIME,
    programs=r"benchmark_app|compile_tool|myriad_compile|hello_\w+|\w+_(?:demo|sample)(?:_\w+)?(?:\.py)?",
    clues=r"ie_api|_ov_api|InferenceEngine|Inference Engine|src[\\/](?:inference|plugins|core)[\\/]|ov::|compile_model"
    r"|(?:load|read)_network|read_model|\[Step \d+/\d+\]|(?<!devices: )\[(?:GPU|CPU|VPU|NPU\w*)\]|MYRIAD"
    r"|OpenVINO Runtime|ncAPI"
    r"|from openvino|-d (?:CPU|GPU|NPU)|InfEngine|IECore|IENetwork|clDNN|(?<!-)\bopenvino\b(?![-/\\=])",
    lines={
        Part.SUCCESS: r"(?:\[\ ?INFO\ ?\]\ +)?(?:Throughput:\ +\d|Execution\ successful)",
        Part.FAILURE: r"""
            terminate\ called | \s*what\(\): | libc\+\+abi | Exception\ from\ \S+:\d+ | Check\ '.{1,400}'\ failed\ at
            | E:\ \[ | OpenCV(?:\([\w.-]+\))?\ (?:Error:|\S+\ error:) | Assertion\ ?[Ff]ailed
            | \[(?:NOT_\w+|PARAMETER_MISMATCH|NETWORK_NOT_\w+|UNEXPECTED)\] | Unhandled\ exception
            | Abort\ was\ called""",
    },
    fatal=r"what\(\):",
    wrappers=r"Exception from \S+:\d+:?|Check '.{1,400}?' failed at \S+:\d+:?|terminate called .{0,200}?(?:'$|'(?= )|$)"
    r"|what\(\):|Unhandled exception\.|While validating node '.{1,2000}':$|^\S+\.[ch]pp:\d+$",
    landmarks=("terminate called",),
)
