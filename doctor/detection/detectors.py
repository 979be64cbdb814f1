"""Whether a model is a detector. Each is recognised once."""

from weakref import WeakKeyDictionary

from zoodoctor.models.graph_model import GraphModel
from zoodoctor.models.model import Model

from .recognition import recognise
from .roles import Detector, RolesUnknown

_recognised: WeakKeyDictionary[GraphModel, Detector | RolesUnknown] = WeakKeyDictionary()


def try_recognition(model: Model | None) -> Detector | RolesUnknown | None:
    if not isinstance(model, GraphModel) or model.served is None:
        return None
    if model not in _recognised:
        try:
            _recognised[model] = recognise(model.served)
        except RolesUnknown as unknown:
            # A copy, since the traceback would keep the model alive.
            _recognised[model] = RolesUnknown(str(unknown), unknown.is_detector)
    return _recognised[model]


def find_detector(model: Model | None) -> Detector | None:
    recognition = try_recognition(model)
    return recognition if isinstance(recognition, Detector) else None


def clear_cache(model: GraphModel) -> None:
    _recognised.pop(model, None)
