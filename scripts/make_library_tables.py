"""Write what zoodoctor must know of TensorFlow and Keras without importing them.

    python scripts/make_library_tables.py

harmless_operations.json lists the operations that may be run. Read its diff before you commit it: a new stateless
operation is taken to be harmless. keras_classes.json lists Keras's own layers and operations.
"""

import json
import re
from pathlib import Path

import keras
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

ROOT = Path(__file__).resolve().parent.parent
# These are marked as stateless, and yet read files, call Python, end the process or talk to other devices.
NOT_HARMLESS = re.compile(
    r"^_|Dataset|Iterator|File|PyFunc|Debug|^Copy|Immutable|Abort|Proto|Remap|Rpc|Remote|Xla|TPU|Tpu|Collective|Nccl"
    r"|Send|Recv|Reader|Restore|Save|Checkpoint|Summary(Writer|Db)|Session|Infeed|Outfeed|Prelinearize|Embedding"
    r"|Kernel(Label|Test)|Sleep|DTensor|Relayout|SparseCore|Minibatch|BatchFunction|^Print"
)
# These keep their state in the process's memory.
STATEFUL_BUT_HARMLESS = re.compile(
    r"Var(HandleOp|iable|iableV2|iableShape|IsInitializedOp)|ReadVariableOp|Assign\w*|IsVariableInitialized"
    r"|Resource(Gather|Scatter|StridedSlice|Apply|SparseApply|CountUpTo)\w*|(Destroy)?TemporaryVariable|DisableCopyOnRead"
    r"|TensorArray\w*|Stack(Push|Pop|Close)?(V2)?|(Anonymous)?(Mutable)?(Dense)?HashTable(OfTensors)?(V2)?"
    r"|LookupTable\w+|InitializeTable(V2)?|Random(Uniform|UniformInt|StandardNormal|Shuffle|Gamma|Poisson|PoissonV2|Crop)"
    r"|(Parameterized)?TruncatedNormal|Multinomial|Stateful(Uniform|StandardNormal|Truncated|Random)\w*|Rng\w+"
    r"|SampleDistortedBoundingBox(V2)?|GuaranteeConst|DeepCopy|If|While|Case|For|StatefulPartitionedCall|Assert|Print"
    r"|CheckNumerics(V2)?|Timestamp|Empty|CudnnRNN\w*|Mutex\w+|ConsumeMutexLock|Svd|SelfAdjointEig(V2)?|Cholesky"
    r"|Matrix\w+|Qr|Eig|Lu|Optional\w+|StringFormat|UniqueWithCounts\w*|Unique(V2)?"
)
KERAS_2_ONLY = (
    "AbstractRNNCell CuDNNGRU CuDNNLSTM DenseFeatures Functional LocallyConnected1D LocallyConnected2D Model "
    "RandomHeight RandomWidth Sequential SlicingOpLambda SyncBatchNormalization TFOpLambda TensorFlowOpLayer "
    "ThresholdedReLU ClassMethod InstanceMethod InstanceProperty AddLoss AddMetric"
)


def list_subclasses(base: type) -> list[type]:
    return [found for child in base.__subclasses__() for found in (child, *list_subclasses(child))]


def main() -> None:
    registry = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    harmless = [
        op.name
        for op in registry.op
        if STATEFUL_BUT_HARMLESS.fullmatch(op.name) or not (op.is_stateful or NOT_HARMLESS.search(op.name))
    ]
    (ROOT / "doctor/models/data/harmless_operations.json").write_text(json.dumps(sorted(harmless), indent=0) + "\n")
    layers = {name for name, value in vars(keras.layers).items() if isinstance(value, type)}
    operations = {c.__name__ for c in list_subclasses(keras.Operation) if c.__module__.startswith("keras.src.ops.")}
    classes = {"layers": sorted(layers | set(KERAS_2_ONLY.split())), "operations": sorted(operations)}
    (ROOT / "doctor/readers/data/keras_classes.json").write_text(json.dumps(classes, indent=0) + "\n")


if __name__ == "__main__":
    main()
