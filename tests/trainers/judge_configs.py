"""Under the API's own Python: print what its builders raise on each config that a JSON file names, or null."""

import json
import sys

import tensorflow as tf
from object_detection import model_lib_v2
from object_detection.builders import model_builder, optimizer_builder
from object_detection.utils import config_util

IS_FIRST = tf.__version__.startswith("1.")


def build(path):
    configs = config_util.get_configs_from_pipeline_file(path)
    model, train = model_builder.build(configs["model"], is_training=True), configs["train_config"]
    optimizer_builder.build(train.optimizer, global_step=tf.Variable(0, dtype=tf.int64))
    if train.load_all_detection_checkpoint_vars and not IS_FIRST:
        model_lib_v2.train_loop(path, "unused")  # it checks this field itself
    model.predict(*model.preprocess(tf.zeros([1, 200, 200, 3])))
    if train.fine_tune_checkpoint:
        (model.restore_map if IS_FIRST else model.restore_from_objects)(train.fine_tune_checkpoint_type)


def raised(path):
    try:
        with tf.Graph().as_default() if IS_FIRST else tf.device("cpu"):
            return build(path)
    except Exception as error:
        return repr(error)[:200]


with open(sys.argv[1]) as names:
    print(json.dumps({name: raised(path) for name, path in json.load(names).items()}))
