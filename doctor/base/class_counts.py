"""The number of classes that follows from the widths of a detector's box head and class head."""


def count_ssd_classes(box_width: int, class_width: int, has_background: bool) -> int | None:
    """Each anchor has four box values, and a score for each class and the background."""
    anchors = box_width // 4
    if anchors <= 0 or class_width % anchors:
        return None
    scores = class_width // anchors
    return scores - 1 if has_background else scores


def count_rfcn_classes(box_width: int, class_width: int) -> int | None:
    """Each bin has four box values for each class, and a score for each class and the background."""
    bins = class_width - box_width // 4
    return class_width // bins - 1 if bins > 0 and class_width % bins == 0 else None
