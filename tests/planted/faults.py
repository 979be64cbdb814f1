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
