"""Builds the tiny TensorFlow Lite models that the cures give as their examples."""

import numpy as np
import tensorflow as tf
from flatbuffers import flexbuffers

from zoodoctor.cures.core.lite_file import import_lite_schema, pack_lite_model

schema = import_lite_schema()


def convert_to_lite(example):
    module = tf.Module()
    specs = [tf.TensorSpec(shape, name=f"x{index}") for index, shape in enumerate(example.shapes)]
    module.serve = tf.function(lambda *inputs: example.function(*inputs), autograph=False).get_concrete_function(*specs)
    module.kept = list(module.serve.variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([module.serve], module)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    return converter.convert()


def build_one_operator(example):
    model, graph, node, code = schema.ModelT(), schema.SubGraphT(), schema.OperatorT(), schema.OperatorCodeT()
    model.version, model.buffers, graph.tensors, graph.inputs = 3, [schema.BufferT()], [], []

    def add_tensor(given, is_input):
        if given is None:
            return -1
        tensor, index = schema.TensorT(), len(graph.tensors)
        tensor.name, tensor.shape = f"tensor{index}", given
        if isinstance(given, np.ndarray):
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = np.frombuffer(given.tobytes(), np.uint8)
            tensor.shape, tensor.buffer = given.shape, len(model.buffers) - 1
        elif isinstance(given, dict):
            tensor.shape, tensor.isVariable = given["state"], True
        elif is_input:
            graph.inputs.append(index)
        graph.tensors.append(tensor)
        return index

    node.inputs = [add_tensor(given, True) for given in example.inputs]
    node.outputs = graph.outputs = [add_tensor(shape, False) for shape in example.outputs]
    code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, example.operator, 32)
    if example.operator.isupper():
        kind = example.operator.title().replace("_", "").replace("Lstm", "LSTM") + "Options"
        node.builtinOptionsType, node.builtinOptions = (
            getattr(schema.BuiltinOptions, kind),
            getattr(schema, f"{kind}T")(),
        )
        vars(node.builtinOptions).update(example.options)
    else:
        options = example.options
        code.customCode, node.customOptions = (
            example.operator,
            list(flexbuffers.Dumps(options) if isinstance(options, dict) else options),
        )
    graph.operators, model.subgraphs, model.operatorCodes = [node], [graph], [code]
    return pack_lite_model(model)
