"""Edits of the trained project's config, as (pattern, replacement). tests/trainers has the real builders judge them."""

import re

PYRAMID = (
    r'height: 160.*?width: 160(.*?)"ssd_mobilenet_v2"(.*?)ssd_anchor_generator \{.*?\}',
    r'height: {0} width: {0}\1"ssd_mobilenet_v2_fpn" fpn {{ min_level: 3 max_level: 7 }}\2'
    "multiscale_anchor_generator {{ min_level: 3 max_level: 7 anchor_scale: 4 aspect_ratios: 1 }}",
)


def without(block):
    return rf"\n( *){block} \{{.*?\n\1\}}", ""


def pyramid(side):
    return PYRAMID[0], PYRAMID[1].format(side)


REJECTED = {
    **{
        f"no {block}": without(block)
        for block in (
            "image_resizer", "box_coder", "matcher", "similarity_calculator", "anchor_generator", "box_predictor",
            "classification_loss", "localization_loss", "optimizer", "learning_rate",
        )
    },
    "more per class than in all": ("max_detections_per_class: 100", "max_detections_per_class: 101"),
    "an overlap in percent": ("iou_threshold: 0.6", "iou_threshold: 60"),
    "thresholds out of order": ("unmatched_threshold: 0.5", "unmatched_threshold: 0.6"),
    "dimensions out of order": (
        r"fixed_shape_resizer \{.*?\}",
        "keep_aspect_ratio_resizer { min_dimension: 200 max_dimension: 160 pad_to_max_dimension: true }",
    ),
    "a miner with the focal loss": (r" loss \{", " loss { hard_example_miner { }"),
    "a picture too small": ("height: 160", "height: 32"),
    "a pyramid that does not double": pyramid(150),
}  # fmt: skip
INNOCENT = {
    "fewer per class than in all": ("max_detections_per_class: 100", "max_detections_per_class: 10"),
    "a band between the thresholds": ("unmatched_threshold: 0.5", "unmatched_threshold: 0.4"),
    "an odd size": ("height: 160", "height: 150"),
    "the least size": ("height: 160", "height: 33"),
    "a pyramid that doubles": pyramid(160),
    "a pyramid that doubles once rounded up": pyramid(157),
}


def apply(name, config):
    text, count = re.subn(*(REJECTED | INNOCENT)[name], config.read_text(), count=1, flags=re.S)
    assert count
    config.write_text(text)
