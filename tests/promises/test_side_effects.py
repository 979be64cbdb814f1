"""A model that could touch a file is never run."""

import pytest

from helpers import cli

tf = pytest.importorskip("tensorflow")
pytestmark = pytest.mark.slow


def write_checkpoint(prefix, x):
    return tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=["a"], shape_and_slices=[""], tensors=[x])


def move(folder, x):
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=[str(folder / "ckpt")], destination_prefix=str(folder / "moved"))
    return x


def write_in_a_branch(folder, x):
    def overwrite():
        with tf.control_dependencies([write_checkpoint(folder / "ckpt", x)]):
            return tf.identity(x)

    return tf.cond(tf.reduce_sum(x) > -1e9, overwrite, lambda: x)


def print_in_a_loop(folder, x):
    for _ in tf.range(2):
        tf.print(x, output_stream=f"file://{folder}/ckpt.index")
    return x


@pytest.mark.parametrize(
    ("body", "operation"), [(move, "MergeV2Checkpoints"), (write_in_a_branch, "SaveV2"), (print_in_a_loop, "PrintV2")]
)
def test_it_is_refused_and_the_files_stay(body, operation, tmp_path):
    mine = tmp_path / "mine"
    write_checkpoint(mine / "ckpt", tf.ones(1000))
    before = {path: path.read_bytes() for path in mine.iterdir()}
    module = tf.Module()
    module.scale = tf.Variable(2.0)

    @tf.function(input_signature=[tf.TensorSpec([1, 4], name="x")])
    def serve(x):
        return body(mine, x) * module.scale

    tf.saved_model.save(module, tmp_path / "model", signatures=serve)
    result = cli("verify", tmp_path / "model")
    assert (result.status, operation in result.err) == (2, True)
    assert {path: path.read_bytes() for path in mine.iterdir()} == before
