"""Faults to plant in small programs. Each kind has the rules that are right for it, and its forms.

A form is a line or two that follows the preamble of plant.py. The labels are model-labelled.
"""

from itertools import product

OWN = ("own-code-error",)
VERSIONS = ("dependency-version-mismatch",)
PATHS = ("path-not-found",)
INPUT = ("inference-input-mismatch",)


def misspell(word):
    """Return the word with a letter dropped, two exchanged, and one doubled."""
    middle = len(word) // 2
    return [
        word[:middle] + word[middle + 1 :],
        word[: middle - 1] + word[middle] + word[middle - 1] + word[middle + 1 :],
        word[:middle] + word[middle:][0] + word[middle:],
    ]


def plant_typos(*calls):
    """Each call marks the word to misspell with <>."""
    parts = [call.replace(">", "<").split("<") for call in calls]
    return [before + typo + after for before, word, after in parts for typo in misspell(word) if typo != word]


def fill(template, *choices):
    return [template.format(*values) for values in product(*choices)]


STUDIED = {
    "misspelt function": (
        OWN,
        plant_typos(
            "np.<concatenate>([x, x])",
            "np.<expand_dims>(x, 0)",
            "tf.<reduce_mean>(x)",
            "tf.image.<resize>(x, (2, 2))",
            "ov.<compile_model>(XML)",
            "ov.<save_model>(ir, 'a.xml')",
            "keras.layers.<Flatten>()",
            "keras.saving.<load_model>('model.keras')",
        ),
    ),
    "misspelt keyword": (
        OWN,
        plant_typos(
            "keras.layers.Dense(3, <activation>='relu')",
            "keras.layers.Conv2D(3, 3, <padding>='same')",
            "model.predict(x, <batch_size>=2)",
            "tf.reduce_sum(x, <keepdims>=True)",
            "np.zeros(3, <dtype>=int)",
        ),
    ),
    "misspelt variable": (OWN, plant_typos("<model>.summary()", "print(<compiled>(x))", "<keras>.Input((3,))")),
    "invented function": (
        OWN,
        fill(
            "{}(x)",
            ["ov.load_model", "ov.predict", "ov.optimize", "np.normalise_rows", "tf.to_openvino", "keras.to_ir"],
        ),
    ),
    "plain Python": (
        OWN,
        [
            "[1, 2][5]",
            "{'a': 1}['b']",
            "1 / len([])",
            "'size: ' + 3",
            "int('ten')",
            "a, b = x.shape",
            "None.shape",
            "x.shape()",
            "len(3)",
            "[].push(1)",
        ],
    ),
    "NumPy shapes": (
        OWN,
        [
            "x + np.ones((5, 7))",
            "x.reshape(7, 7)",
            "x[0, 99]",
            "np.stack([x, x[0]])",
            "x.transpose(1, 0)",
            "np.ones((2, 3)) @ np.ones((2, 3))",
            "x.sum(axis=9)",
            "np.ones(3)[0, 0]",
        ],
    ),
    "graph mode": (
        OWN,
        fill("tf.function(lambda t: {})(tf.ones(3))", ["np.asarray(t) * 2", "t.numpy()", "np.sum(t)", "np.array(t)"]),
    ),
    "removed names": (
        VERSIONS,
        [
            "tf.Session()",
            "tf.placeholder(tf.float32)",
            "tf.GraphDef()",
            "tf.gfile.GFile('a')",
            "tf.train.Saver()",
            "np.float(1)",
            "np.int(1)",
            "tf.contrib.slim",
            "import tensorflow.contrib",
            "from keras.engine import training",
            "tf.random_uniform([1])",
            "keras.optimizers.Adam(lr=0.1)",
            "from keras.preprocessing.image import ImageDataGenerator",
        ],
    ),
    "old OpenVINO": (
        ("openvino-api-removed", "converter-not-installed"),
        [
            "from openvino.inference_engine import IECore",
            "from openvino.runtime import Core",
            "core.read_network(XML)",
            "core.load_network(ir, 'CPU')",
            "from openvino.tools import mo",
        ],
    ),
    "missing file": (
        PATHS,
        fill(
            "{}",
            [
                "core.read_model('absent.xml')",
                "keras.saving.load_model('absent.keras')",
                "open('absent.txt')",
                "np.load('absent.npy')",
                "tf.io.read_file('absent.jpg')",
                "model.load_weights('absent.weights.h5')",
            ],
        ),
    ),
    "wrong input": (
        INPUT,
        fill(
            "{}({})",
            ["compiled", "request.infer"],
            ["x[0]", "x.transpose(0, 3, 1, 2)", "x[:, :4]", "x[..., :1]", "np.ones((1, 9, 9, 3))"],
        ),
    ),
    "absent device": (
        ("device-not-available",),
        fill("core.compile_model(ir, '{}')", ["MYRIAD", "GPU", "NPU", "cuda", "HDDL"]),
    ),
    "absent module": (
        ("dependency-missing",),
        fill("import {}", ["tf_slim", "object_detection", "lvis", "tensorflow_hub", "tf_keras"]),
    ),
    "no translator": (
        ("unsupported-operation",),
        fill(
            "convert(lambda t: {})",
            [
                "tf.linalg.det(t[0, :3, :3, 0])",
                "tf.math.lgamma(t)",
                "tf.math.cumprod(t)",
                "tf.image.resize(t, (3, 3), 'area')",
            ],
        ),
    ),
}

HELD_OUT = {
    "misspelt method": (
        OWN,
        plant_typos(
            "model.<predict>(x)",
            "model.<summary>()",
            "core.<read_model>(XML)",
            "request.<infer>(x)",
            "x.<astype>(int)",
            "compiled.<create_infer_request>()",
            "'a b'.<split>()",
        ),
    ),
    "misspelt import": (
        OWN,
        plant_typos(
            "import <tensorflow>",
            "import <openvino>",
            "from keras import <layers>",
            "from openvino import <compile_model>",
            "from numpy import <asarray>",
        ),
    ),
    "misspelt name of a setting": (
        OWN,
        plant_typos(
            "keras.layers.Dense(3, activation='<softmax>')",
            "model.compile('<rmsprop>')",
            "model.compile('sgd', '<mean_squared_error>'); model.fit(x, np.ones((1, 3)), verbose=0)",
            "np.zeros(3, '<float32>')",
            "keras.layers.Conv2D(3, 3, padding='<valid>')",
        ),
    ),
    "wrong arguments": (
        OWN,
        [
            "keras.layers.Dense()",
            "keras.layers.Conv2D(3)",
            "np.reshape(x)",
            "tf.reshape(x)",
            "np.zeros(2, 3)",
            "core.compile_model()",
            "range(2.5)",
            "np.concatenate(x, x)",
            "tf.zeros()",
            "round('1')",
        ],
    ),
    "tensors that do not fit": (
        OWN,
        [
            *fill(
                "tf.{}(tf.ones((2, 3)), {})",
                ["add", "matmul", "maximum"],
                ["tf.ones((4, 5))", "tf.ones((2, 3), tf.int32)"],
            ),
            "tf.reshape(x, (7, 7))",
            "tf.concat([x, x[0]], 0)",
            "tf.ones(3)[7]",
        ],
    ),
    "training data": (
        OWN,
        [
            *fill(
                "model.compile('sgd', '{}'); model.fit(x, {}, verbose=0)",
                ["categorical_crossentropy", "mse"],
                ["np.ones((1, 7))", "np.ones((5, 3))"],
            ),
            "model.fit(x, x, verbose=0)",
        ],
    ),
    "Keras misuse": (
        OWN,
        [
            "tf.nn.relu(keras.Input((3,)))",
            "keras.Sequential([keras.layers.Dense])",
            "keras.Model(x, x)",
            "keras.layers.Dense(-1)",
            "keras.layers.Dropout(5)",
            "keras.layers.Concatenate()([keras.Input((3, 2)), keras.Input((4, 5))])",
        ],
    ),
    "syntax": (OWN, ["print(x", "if x: \nprint(x)", "x = = 1", "for i in range(3) print(i)", "return x", "print('a)"]),
    "handled first": (
        OWN,
        fill(
            "try:\n    import {}\nexcept ImportError:\n    {}",
            ["tf_slim", "openvino.inference_engine"],
            ["[][0]", "undefined_name", "1 / 0"],
        ),
    ),
    "Keras 2 names": (
        VERSIONS,
        [
            "keras.backend.get_session()",
            "keras.backend.sum(x)",
            "from keras.utils import np_utils",
            "from keras.layers.convolutional import Conv2D",
            "model.fit_generator(x)",
            "keras.layers.experimental",
            "model.fit(x, x, workers=2)",
            "np.product(x)",
            "np.NaN",
            "tf.train.AdamOptimizer()",
            "tf.ConfigProto()",
            "keras.layers.LocallyConnected2D(3, 3)",
        ],
    ),
    "damaged file": (
        ("model-file-corrupt", "not-a-model-file"),
        fill("{}(cut_short('{}'))", ["core.read_model"], ["model.xml"])
        + fill("keras.saving.load_model(cut_short('{}'))", ["model.keras", "model.h5"])
        + [
            "tf.lite.Interpreter(cut_short('model.keras'))",
            "tf.compat.v1.GraphDef.FromString(open('model.keras', 'rb').read())",
        ],
    ),
    "Keras input": (
        (*INPUT, *OWN),
        fill("model{}({})", ["", ".predict"], ["x[0]", "x[..., :1]", "[x, x]", "np.ones((1, 9, 9, 3))"]),
    ),
    "wrong port": (
        ("node-name-wrong", "application-output-mismatch", *INPUT),
        [
            "compiled.output('absent')",
            "compiled.input('absent')",
            "compiled({'absent': x})",
            "compiled(x)['absent']",
            "compiled.output(7)",
            "request.get_tensor('absent')",
            "compiled([x, x])",
        ],
    ),
    "Keras file converted": (
        ("keras-file-needs-export", "not-a-model-file"),
        [
            "ov.convert_model('model.keras')",
            "ov.convert_model('model.h5')",
            "core.read_model('model.keras')",
            "model.save('folder')",
        ],
    ),
    "SavedModel misuse": (
        ("saved-model-signature-missing", "not-a-model-file", "keras-model-not-rebuildable", *PATHS),
        [
            "tf.saved_model.load('saved')(x)",
            "tf.saved_model.load('saved').signatures['predict']",
            "tf.saved_model.load('saved').predict(x)",
            "tf.saved_model.load('absent')",
            "keras.saving.load_model('saved')",
        ],
    ),
    "converter options": (
        ("legacy-flags-to-ovc", "ovc-cannot-cut", "node-name-wrong", "input-shape-wrong"),
        fill(
            "ov.convert_model('saved', {})",
            [
                "input_shape=[1, 8, 8, 3]",
                "mean_values=[1, 2, 3]",
                "reverse_input_channels=True",
                "output='absent'",
                "input=[1, 3, 8, 8]",
            ],
        ),
    ),
}


INNER = ("own-code-error", "inference-input-mismatch")
REBUILDING = ("keras-model-not-rebuildable",)
DAMAGE = ("model-file-corrupt", "not-a-model-file")
REPLACE = "open('b.xml', 'w').write(open(XML).read().replace({}, {}))\ncore.read_model('b.xml', 'model.bin')"
LAYER = "class L(keras.layers.Layer):\n    def call(self, v):\n        return {}\nL()(x)"
LITE = "lite = tf.lite.Interpreter(model_content=tf.lite.TFLiteConverter.from_saved_model('saved').convert())\n"
PREPROCESS = "steps = ov.preprocess.PrePostProcessor(ir.clone())\n"

WIDER = {
    "tf.data misuse": (
        OWN,
        fill(
            "data = tf.data.Dataset.from_tensor_slices((x, [1]))\n{}",
            [
                "list(data.map(lambda a: a))",
                "list(data.batch(0))",
                "data[0]",
                "data.shuffle()",
                "list(data.map(lambda a, b: a.numpy()))",
                "data.shape",
                "next(data)",
                "len(data.repeat())",
                "list(data.filter(lambda a, b: a))",
                "tf.data.Dataset.from_tensor_slices((x, [1, 2]))",
            ],
        ),
    ),
    "inside a custom layer": (
        OWN,
        fill(
            LAYER,
            [
                "v @ self.kernel",
                "tf.reshape(v, (5, 5))",
                "v[:, :, :, 7]",
                "scale * v",
                "tf.concat([v, v[0]], 0)",
                "v.reshape(-1)",
                "keras.ops.sum(v, axis=9)",
                "v + 'one'",
            ],
        ),
    ),
    "building a network": (
        OWN,
        [
            "keras.layers.Conv2D(4, 3)(keras.Input((8,)))",
            "keras.layers.LSTM(4)(keras.Input((8,)))",
            "keras.layers.Dense(-1)",
            "keras.layers.Dropout(1.5)",
            "keras.layers.Conv2D(4, 3, padding='full')",
            "keras.layers.Reshape((7, 7))(keras.Input((8,)))",
            "keras.layers.Add()([keras.Input((8,)), keras.Input((9,))])",
            "keras.Model(keras.Input((3,)), keras.layers.Dense(1)(keras.Input((3,))))(x[0, 0])",
            "model.add(keras.layers.Dense)",
            "model.get_layer('head')",
            "model.layers[9]",
            "keras.Input(8, 8, 3)",
        ],
    ),
    "gradients and variables": (
        OWN,
        [
            "tf.Variable([1.0]).assign([1.0, 2.0])",
            "tf.constant([1.0])[0] = 2",
            "keras.optimizers.SGD().apply_gradients([(None, tf.Variable(1.0))])",
            "v = tf.Variable(1.0)\nwith tf.GradientTape() as t:\n    y = v * v\nt.gradient(y, v)\nt.gradient(y, v)",
            "tf.GradientTape().watch(x)",
            "model.set_weights([x])",
            "tf.one_hot(x, 3)",
            "tf.gather(x, [4])",
        ],
    ),
    "callbacks and results": (
        OWN,
        fill(
            "model.compile('sgd', 'mse')\ny = np.ones((1, 3))\n{}",
            [
                "model.fit(x, y, verbose=0).history['accuracy']",
                "model.fit(x, y, verbose=0, validation_split=0.5)",
                "model.fit(x, y, verbose=0, callbacks=[keras.callbacks.EarlyStopping])",
                "loss, accuracy = model.evaluate(x, y, verbose=0)",
                "model.fit(x, y, verbose=0, epochs='3')",
                "model.fit(x, verbose=0)",
                "model.fit(x, y, verbose=0, class_weight=[1, 2])",
            ],
        ),
    ),
    "TensorFlow Lite input": (
        INPUT,
        fill(
            LITE + "lite.allocate_tensors()\nlite.set_tensor(0, {})",
            ["x[0]", "x.astype('uint8')", "x.astype(float)", "np.ones((1, 9, 9, 3), 'f')"],
        ),
    ),
    "TensorFlow Lite misuse": (
        OWN,
        fill(LITE + "{}", ["lite.invoke()", "lite.get_input_details()['index']", "lite.get_tensor(900)"]),
    ),
    "OpenVINO's preprocessing": (
        (*INNER, "node-name-wrong"),
        fill(
            PREPROCESS + "steps.{}\nsteps.build()",
            [
                "input().preprocess().resize(ov.preprocess.ResizeAlgorithm.RESIZE_LINEAR)",
                "input().preprocess().mean([1.0, 2.0, 3.0])",
                "input().tensor().set_shape([1, 3, 8, 8])",
                "input().tensor().set_layout('NHWC')",
                "input().preprocess().convert_color(ov.preprocess.ColorFormat.RGB)",
                "input(3).tensor()",
                "input('image').tensor()",
            ],
        ),
    ),
    "OpenVINO's objects": (
        OWN,
        [
            "core.set_property('CPU', {'THREADS': 2})",
            "core.get_property('CPU', 'NAME')",
            "core.compile_model(ir, 'CPU', {'PERFORMANCE_HINT': 'FAST'})",
            "ov.Core.read_model(XML)",
            "ov.Tensor(ov.Type.f32)",
            "ov.AsyncInferQueue(ir)",
            "ov.Layout('NHHC')",
            "compiled.inputs.shape",
            "request.results()",
            "ov.save_model(compiled, 'c.xml')",
        ],
    ),
    "reshaping an IR": (
        ("input-shape-wrong", *INNER),
        fill("ir.clone().reshape({})", ["[1, 3, 8, 8]", "[1, 16, 16, 3]", "[8, 8, 3]", "[1, 2, 2, 3]"]),
    ),
    "IR of a later release": (
        ("ir-too-new-for-runtime",),
        [
            REPLACE.format("'opset1\"'", "'opset99\"'"),
            REPLACE.format("'version=\"11\"'", "'version=\"12\"'"),
            REPLACE.format("'\"Convolution\"'", "'\"FutureConvolution\"'"),
        ],
    ),
    "edited IR": (
        DAMAGE,
        [
            REPLACE.format("'</layers>'", "''"),
            REPLACE.format("'offset=\"0\"'", "'offset=\"99999\"'"),
            REPLACE.format("'<net'", "'net'"),
            "core.read_model(XML, cut_short('model.bin'))",
        ],
    ),
    "weights of another model": (
        REBUILDING,
        fill(
            "keras.Sequential([keras.Input((8, 8, 3)), {}]).load_weights('{}')",
            ["keras.layers.Conv2D(5, 3)", "keras.layers.Dense(2), keras.layers.Dense(2), keras.layers.Dense(2)"],
            ["model.h5", "model.keras"],
        ),
    ),
    "custom objects left out": (
        REBUILDING,
        fill(
            "class Mine(keras.layers.Layer):\n    def call(self, v):\n        return v\n"
            "keras.Sequential([keras.Input((3,)), {0}]).save('own.{1}')\nkeras.saving.load_model('own.{1}')",
            ["Mine()", "keras.layers.Lambda(lambda v: v + 1)"],
            ["keras", "h5"],
        ),
    ),
    "a file of another format": (
        (*DAMAGE, "keras-file-needs-export", "keras-model-not-rebuildable"),
        [
            "tf.lite.Interpreter('model.h5')",
            "tf.saved_model.load('model.h5')",
            "keras.saving.load_model('model.xml')",
            "tf.compat.v1.GraphDef().ParseFromString(open('saved/saved_model.pb', 'rb').read())",
            "core.read_model('model.bin')",
            "model.load_weights('model.xml')",
        ],
    ),
    "checkpoint paths": (
        ("checkpoint-prefix-wrong", "path-not-found"),
        [
            "tf.train.Checkpoint(v=tf.Variable(1.0)).restore('run/ckpt-7')",
            "tf.train.load_checkpoint('saved/variables/variables.data-00000-of-00001')",
            "tf.train.list_variables('saved')",
        ],
    ),
    "pictures that do not decode": (
        ("tfrecord-example-malformed", *DAMAGE),
        fill("tf.io.{}({})", ["decode_jpeg", "decode_png", "decode_image"], ["b''", "b'<html>'"]),
    ),
    "damaged records": (
        ("tfrecord-empty-or-corrupt", "not-a-model-file"),
        fill("list(tf.data.TFRecordDataset({}))", ["XML", "'model.h5'", "'model.bin', 'GZIP'"]),
    ),
    "too much memory": (
        ("out-of-memory", "own-code-error"),
        ["tf.zeros((10**7, 10**7)) + 1", "np.ones((10**7, 10**6))", "bytearray(10**15)"],
    ),
    "nowhere to write": (
        ("output-dir-not-writable", "path-not-found", "export-dir-exists"),
        [
            "model.save('absent/folder/model.keras')",
            "ov.save_model(ir, '/proc/ir/model.xml')",
            "model.export('model.h5', verbose=False)",
            "np.save('/proc/x.npy', x)",
        ],
    ),
    "TensorFlow 1 code": (
        VERSIONS,
        [
            "tf.compat.v1.Session().run(tf.constant(1))",
            "tf.train.GradientDescentOptimizer(0.1)",
            "tf.nn.dropout(x, keep_prob=0.5)",
            "tf.reduce_sum(x, keep_dims=True)",
            "tf.gradients(tf.constant(1.0), tf.constant(1.0))",
            "tf.saved_model.loader.load(None, ['serve'], 'saved')",
            "tf.lite.TFLiteConverter.from_frozen_graph('a.pb', ['x'], ['y'])",
        ],
    ),
}
