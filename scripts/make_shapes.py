"""Train the README's example, and write it with its pictures: python scripts/make_shapes.py fixtures/shapes"""

import sys
from pathlib import Path

import keras
import numpy as np
from PIL import Image, ImageDraw

CLASSES = ("cross", "disc", "frame")
SIDE = 48


def draw_shapes(count, random):
    """Return pictures of one shape each, their labels, and for each pixel its class, where 0 is the ground."""
    pictures, masks, labels = [], [], np.arange(count) % len(CLASSES)
    for label in labels:
        (x, y), reach = random.integers(18, 31, 2), random.integers(9, 15)
        box, mask = (x - reach, y - reach, x + reach, y + reach), Image.new("L", (SIDE, SIDE))
        pen = ImageDraw.Draw(mask)
        if CLASSES[label] == "disc":
            pen.ellipse(box, 1)
        elif CLASSES[label] == "frame":
            pen.rectangle(box, outline=1, width=4)
        else:
            pen.line(box, 1, 4)
            pen.line((box[0], box[3], box[2], box[1]), 1, 4)
        ground = random.integers(0, 90, 3) + 10 * random.integers(0, 3, (SIDE, SIDE, 1))
        pictures.append(np.where(np.asarray(mask)[..., None], random.integers(120, 256, 3), ground).astype("uint8"))
        masks.append(np.asarray(mask) * (label + 1))
    return np.stack(pictures), labels, np.stack(masks)


def write_example(folder):
    keras.utils.set_random_seed(0)
    random, layers = np.random.default_rng(0), keras.layers
    model = keras.Sequential(
        [
            keras.Input((SIDE, SIDE, 3), name="image"),
            layers.Resizing(32, 32, antialias=True),  # ovc has no translation for this
            layers.Rescaling(1 / 255),
            layers.Conv2D(8, 3, 2, activation="relu"),
            layers.Conv2D(16, 3, 2, activation="relu"),
            layers.Conv2D(16, 3, activation="relu"),
            layers.GlobalMaxPooling2D(),
            layers.Dense(len(CLASSES), activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")
    model.fit(*draw_shapes(1500, random)[:2], epochs=12, verbose=0)
    folder.mkdir(parents=True, exist_ok=True)
    bare = keras.Sequential.from_config(model.get_config())  # without the optimizer's state
    bare.build(model.input_shape)
    bare.set_weights(model.get_weights())
    bare.save(folder / "model.keras")
    pictures, labels, _ = draw_shapes(60, random)
    for number, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        (folder / "pictures" / CLASSES[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / "pictures" / CLASSES[label] / f"{number}.png", optimize=True)


if __name__ == "__main__":
    write_example(Path(sys.argv[1]))
