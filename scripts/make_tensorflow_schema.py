"""Write the descriptor set of the TensorFlow messages that zoodoctor reads, from the installed TensorFlow."""

from pathlib import Path

from google.protobuf import descriptor_pb2
from tensorflow.core.example import example_pb2
from tensorflow.core.framework import variable_pb2
from tensorflow.core.protobuf import saved_model_pb2, tensor_bundle_pb2
from tensorflow.core.util import event_pb2, saved_tensor_slice_pb2

TARGET = Path(__file__).resolve().parent.parent / "doctor/readers/data/tensorflow.binpb"
MODULES = (saved_model_pb2, variable_pb2, tensor_bundle_pb2, saved_tensor_slice_pb2, example_pb2, event_pb2)


def collect(file, found: dict[str, descriptor_pb2.FileDescriptorProto]) -> None:
    if file.name in found:
        return
    for dependency in file.dependencies:
        collect(dependency, found)
    found[file.name] = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    found[file.name].ClearField("options")


if __name__ == "__main__":
    files: dict[str, descriptor_pb2.FileDescriptorProto] = {}
    for module in MODULES:
        collect(module.DESCRIPTOR, files)
    TARGET.write_bytes(descriptor_pb2.FileDescriptorSet(file=files.values()).SerializeToString())
