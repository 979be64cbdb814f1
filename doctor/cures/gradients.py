"""The gradients that saliency maps and Grad-CAM put into a model."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation
from zoodoctor.cures.core.windows import slice_windows

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
# Each takes the operation's inputs in TensorFlow's order: g is the gradient, x the input and y the output.
_ELEMENTWISE_GRADIENTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "EluGrad": lambda g, y: tf.where(y < 0, g * (y + 1), g),
    "ReciprocalGrad": lambda y, g: -g * y * y,
    "Relu6Grad": lambda g, x: tf.where((x > 0) & (x < 6), g, 0),
    "ReluGrad": lambda g, x: tf.where(x > 0, g, 0),
    "RsqrtGrad": lambda y, g: -0.5 * g * y * y * y,
    "SeluGrad": lambda g, y: tf.where(y < 0, g * (y + _SELU_SCALE * _SELU_ALPHA), g * _SELU_SCALE),
    "SigmoidGrad": lambda y, g: g * y * (1 - y),
    "SoftplusGrad": lambda g, x: g * tf.sigmoid(x),
    "SoftsignGrad": lambda g, x: g / tf.square(1 + tf.abs(x)),
    "SqrtGrad": lambda y, g: 0.5 * g / y,
    "TanhGrad": lambda y, g: g * (1 - y * y),
}


@dataclass(frozen=True)
class LowerGradients(Lowering):
    operations: tuple[str, ...] = (
        *_ELEMENTWISE_GRADIENTS, "DepthwiseConv2dNativeBackpropInput", "LeakyReluGrad", "MaxPoolGrad",
    )  # fmt: skip

    def lower(self, operation: Operation) -> Tensor:
        if operation.type in _ELEMENTWISE_GRADIENTS:
            return _ELEMENTWISE_GRADIENTS[operation.type](*operation.inputs)
        if operation.type == "LeakyReluGrad":
            gradient, x = operation.inputs
            return tf.where(x > 0, gradient, gradient * operation.get("alpha"))
        if operation.get("data_format") != "NHWC" or operation.get("padding") == "EXPLICIT":
            operation.decline("only NHWC pictures with SAME or VALID padding are lowered")
        if operation.type == "MaxPoolGrad":
            return _unpool_gradient(operation)
        kernel = operation.require_constant(1)
        dense = np.einsum("hwcm,cd->hwcdm", kernel, np.eye(kernel.shape[2], dtype=kernel.dtype))
        strides, padding, rates = (operation.get(name) for name in ("strides", "padding", "dilations"))
        sizes, _, gradient = operation.inputs
        return tf.nn.conv2d_transpose(
            gradient, dense.reshape(*kernel.shape[:3], -1), sizes, strides, padding, dilations=rates
        )

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        def differentiate(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
            return tf.gradients(tf.sin(function(x)), x)

        window, stride, nn = int(random.integers(2, 4)), int(random.integers(1, 3)), tf.nn
        padding = str(random.choice(["SAME", "VALID"]))
        kernel = random.normal(size=(3, 3, 2, 2)).astype("float32")
        for function in (
            lambda x: nn.elu(x) + nn.relu6(3 * x) + nn.selu(x) + tf.sigmoid(x) + nn.softplus(x) + nn.softsign(x),
            lambda x: tf.tanh(x) + nn.leaky_relu(x) + tf.sqrt(x * x + 1) + tf.math.rsqrt(x * x + 1),
            lambda x: nn.max_pool2d(nn.relu(x), window, stride, padding),
            lambda x: nn.depthwise_conv2d(x, kernel, [1, stride, stride, 1], padding),
        ):
            yield Example(partial(differentiate, function), [(2, 7, 6, 2)])


def _unpool_gradient(operation: Operation) -> Tensor:
    """Each window's gradient goes to the first of its largest values."""
    pictures, pooled, gradient = operation.inputs
    window = operation.get("ksize")
    strides = operation.get("strides")
    padding = operation.get("padding")
    if window[0] * window[3] != 1:
        operation.decline("it pools over the batch or the channels")
    channels = operation.require_size(pictures, 3)
    shares, is_taken = [], False
    for _, shifted in slice_windows(pictures, window[1:3], strides[1:3], (1, 1), padding, pictures.dtype.min):
        is_largest = shifted >= pooled
        shares.append(tf.where(is_largest & tf.logical_not(is_taken), gradient, 0))
        is_taken = tf.logical_or(is_taken, is_largest)
    placing = np.eye(len(shares) * channels, dtype="float32").reshape(*window[1:3], channels, -1)
    return tf.nn.conv2d_transpose(tf.concat(shares, 3), placing, tf.shape(pictures), strides, padding)
