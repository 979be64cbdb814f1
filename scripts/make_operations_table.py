"""Write which operations each converter reads, by probing the real frontends.

    python scripts/make_operations_table.py FOLDER

FOLDER holds a virtual environment for each OpenVINO release from 2023.0, named by its version, with openvino
installed. This Python needs TensorFlow. The old Model Optimizer's part of the table, `legacy`, is kept as it is: it
was read from each release's source.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import flatbuffers
import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.lite.python import schema_py_generated as lite
from tensorflow.python.client import pywrap_tf_session

ROOT = Path(__file__).resolve().parent.parent
TABLE = ROOT / "doctor/converters/data/operations.json"
LITE_NAMES = ROOT / "doctor/readers/data/tflite_operations.json"


def one_graph_node(name: str) -> bytes:
    graph = tf.compat.v1.GraphDef()
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = 1
    graph.node.add(name="y", op=name, input=["x"])
    graph.node.add(name="z", op="Identity", input=["y"])
    return graph.SerializeToString()


def one_lite_node(number: int, has_sizes: bool) -> bytes:
    """With `has_sizes`, a second input holds two integers, without which some translators never finish."""
    model, graph, node, code = lite.ModelT(), lite.SubGraphT(), lite.OperatorT(), lite.OperatorCodeT()
    graph.tensors = [lite.TensorT(), lite.TensorT(), lite.TensorT()]
    for tensor, name in zip(graph.tensors, ("x", "y", "sizes"), strict=True):
        tensor.name, tensor.shape = name, [1, 4, 4, 3]
    sizes, values = graph.tensors[2], lite.BufferT()
    sizes.shape, sizes.type, sizes.buffer, values.data = [2], lite.TensorType.INT32, 1, [4, 0, 0, 0, 4, 0, 0, 0]
    graph.inputs, graph.outputs = [0], [1]
    node.inputs, node.outputs = [0, 2] if has_sizes else [0], [1]
    code.builtinCode, code.deprecatedBuiltinCode = number, min(number, 127)
    graph.operators, model.subgraphs, model.operatorCodes = [node], [graph], [code]
    model.buffers, model.version = [lite.BufferT(), values], 3
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def main(folder: Path) -> None:
    registry = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    builtins = {number: name for name, number in vars(lite.BuiltinOperator).items() if name.isupper()}
    LITE_NAMES.write_text(json.dumps([builtins[number] for number in sorted(builtins)], indent=0) + "\n")
    table = {"legacy": json.loads(TABLE.read_text())["legacy"], "probed": [], "tf": {}, "tflite": {}}
    with tempfile.TemporaryDirectory() as scratch:
        for name in (op.name for op in registry.op):
            Path(scratch, f"{name}.pb").write_bytes(one_graph_node(name))
        for number, name in builtins.items():
            if name not in ("CUSTOM", "PLACEHOLDER_FOR_GREATER_OP_CODES"):
                Path(scratch, f"{name}.tflite").write_bytes(one_lite_node(number, has_sizes=False))
                Path(scratch, f"{name}.sized.tflite").write_bytes(one_lite_node(number, has_sizes=True))
        for environment in sorted(folder.iterdir()):
            release = ".".join(environment.name.split(".")[:2])
            probe = [environment / "bin/python", ROOT / "scripts/probe_frontends.py", scratch]
            found = json.loads(subprocess.run(probe, capture_output=True, check=True).stdout.splitlines()[-1])
            table["probed"].append(release)
            for framework, names in found.items():
                for name in names:  # the first and the last release that has it
                    table[framework].setdefault(name, [release, release])[1] = release
            print(release, {framework: len(names) for framework, names in found.items()}, flush=True)
    TABLE.write_text(json.dumps(table, sort_keys=True).replace('", "', '","').replace(', "', ',\n"') + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
