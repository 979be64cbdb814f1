"""Wraps the functions that read pictures and run models, as each library is imported. Later it unwraps them."""

import functools
import importlib.machinery
import os
import sys
import threading
from typing import Any, Callable

from zoodoctor_recorder import Recorder, find_caller, name_port

_recorder = Recorder("")
_originals: Any = []
_state = threading.local()


def install(folder: str) -> None:
    _recorder.folder = folder
    if os.path.exists(os.path.join(folder, "is_reference")):
        _PATCHES.update(_ORIGINAL_PATCHES)
    sys.meta_path.insert(0, _Finder)  # type: ignore[arg-type, unused-ignore]


class _Spec(importlib.machinery.ModuleSpec):
    """Python clears this flag when the module has run. Wrapping its loader would add frames to its tracebacks."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "_initializing" and not value and self.name in sys.modules:
            _call_quietly(_PATCHES[self.name], sys.modules[self.name])


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _PATCHES:
            return None
        for finder in sys.meta_path:
            spec = finder is not _Finder and hasattr(finder, "find_spec") and finder.find_spec(name, path, target)  # type: ignore[comparison-overlap, unused-ignore]
            if spec:
                if type(spec) is importlib.machinery.ModuleSpec:
                    spec.__class__ = _Spec
                return spec
        return None


def _call_quietly(action: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Whatever goes wrong in watching, the program must not notice."""
    was_busy, _state.is_busy = getattr(_state, "is_busy", False), True
    try:
        with _recorder.lock:
            return action(*arguments, **options)
    except Exception:
        return None
    finally:
        _state.is_busy = was_busy


def _wrap(owner: Any, name: str, before: Any = None, after: Any = None, is_inference: bool = False) -> None:
    """`after` gets the result and then the arguments. What it returns, if anything, takes the result's place."""
    original = getattr(owner, name, None)
    if original is None or hasattr(original, "is_watched"):
        return

    @functools.wraps(original)
    def watched(*arguments: Any, **options: Any) -> Any:
        is_outermost = not getattr(_state, "is_busy", False)
        if is_outermost and is_inference and _recorder.has_enough:
            _call_quietly(_unwrap_all)
        is_watching = is_outermost and bool(_originals)
        if is_watching and before:
            _call_quietly(before, *arguments, **options)
        _state.is_busy = is_inference or not is_outermost
        try:
            result = original(*arguments, **options)
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # this frame is not the user's
            raise
        finally:
            _state.is_busy = not is_outermost
        replacement = _call_quietly(after, result, *arguments, **options) if is_watching and after else None
        return result if replacement is None else replacement

    vars(watched).update(is_watched=True, autograph_info__=None)  # AutoGraph leaves a function with that alone
    own = vars(owner).get(name)
    try:
        setattr(owner, name, watched)
    except (TypeError, AttributeError):  # some builds of OpenCV have types that cannot be changed
        return
    _originals.append((owner, name, own))


def _unwrap_all() -> None:
    while _originals:
        owner, name, own = _originals.pop()
        if hasattr(vars(owner).get(name), "is_watched"):
            if own is None:
                delattr(owner, name)
            else:
                setattr(owner, name, own)
    if _Finder in sys.meta_path:  # type: ignore[comparison-overlap, unused-ignore]
        sys.meta_path.remove(_Finder)  # type: ignore[arg-type, unused-ignore]


def _note_picture(source: Any = None, *_: Any, **options: Any) -> None:
    source = next(iter(options.values())) if source is None else source
    if hasattr(source, "_numpy"):
        source = source.numpy()
    if hasattr(source, "getvalue"):
        source = source.getvalue()
    elif hasattr(source, "tobytes"):
        source = source.tobytes()
    elif hasattr(source, "read"):
        source = source.name
    if isinstance(source, (str, bytes, os.PathLike)):
        _recorder.add_picture(source)


def _note_model_file(*arguments: Any, **options: Any) -> None:
    paths = [os.fspath(one) for one in (*arguments, *options.values()) if isinstance(one, (str, os.PathLike))]
    files = sorted((path for path in paths if os.path.isfile(path)), key=lambda path: path.endswith((".bin", ".pbtxt")))
    if files:
        _recorder.models.append({"path": os.path.abspath(files[0])})


def _patch_pillow(module: Any) -> None:
    _wrap(module, "open", _note_picture)


def _patch_opencv(cv2: Any) -> None:
    def note_frame(result: Any, *_: Any, **__: Any) -> None:
        if result[0]:
            _recorder.add_picture(result[1].copy())

    def note_outputs(result: Any, _: Any, names: Any = None, *__: Any, **___: Any) -> None:
        names = [names or "0"] if names is None or isinstance(names, str) else names
        _recorder.add_outputs(dict(zip(names, result if isinstance(result, (list, tuple)) else [result])))  # noqa: B905
        for name in names:
            _recorder.add_taken([name])

    _wrap(cv2, "imread", _note_picture)
    _wrap(cv2, "imdecode", _note_picture)
    for name in ("read", "retrieve"):
        _wrap(cv2.VideoCapture, name, after=note_frame)
    for name in [name for name in dir(cv2.dnn) if name.startswith("readNet")]:
        _wrap(cv2.dnn, name, _note_model_file)
    net = getattr(cv2.dnn, "Net", None) or cv2.dnn_Net
    _wrap(net, "setInput", lambda _, blob, *__, **___: _recorder.add_inference(blob), is_inference=True)
    _wrap(net, "forward", after=note_outputs)


def _patch_openvino(ov: Any) -> None:
    def note_compiled(compiled: Any, *arguments: Any, **options: Any) -> None:
        _note_model_file(*arguments, **options)
        model = next((one for one in (*arguments, *options.values()) if hasattr(one, "get_ordered_ops")), None)
        names = [name_port(port) for port in compiled.inputs]
        entry = dict((_recorder.models or [{}])[-1], inputs=names)
        is_edited = model is not None and (getattr(_state, "has_preprocessing", False) or "path" not in entry)
        if model is not None and is_edited and any(len(port.get_partial_shape()) == 4 for port in model.inputs):
            path = _recorder.name_file(".xml")
            entry.update(path=path, is_edited=True)
            ov.serialize(model.clone(), path, path[:-3] + "bin")
        _recorder.models.append(entry)

    def note_inputs(request: Any, inputs: Any = None, *_: Any, **__: Any) -> None:
        if isinstance(request, ov.AsyncInferQueue):
            request = request[request.get_idle_request_id() if inputs is None else 0]
        if inputs is not None:
            _recorder.staged_at = None
        names = [name_port(port) for port in request.model_inputs]
        _recorder.add_inference(request.input_tensors if inputs is None else inputs, names)

    def note_taken(ports: Any, key: Any = 0) -> None:
        for index, port in enumerate(ports):
            if isinstance(key, int):
                is_taken = key == index
            else:
                is_taken = name_port(key) in port.get_names() or key == port
            if is_taken:
                _recorder.add_taken([str(index), *port.get_names()])

    def note_staging(*_: Any, **__: Any) -> None:
        _recorder.staged_at = find_caller()

    def note_direct_inputs(compiled: Any, inputs: Any = None, *_: Any, **__: Any) -> None:
        _recorder.add_inference(inputs, [name_port(port) for port in compiled.inputs])

    def note_outputs(result: Any, *_: Any, **__: Any) -> None:
        _recorder.add_outputs(result)

    request = ov.InferRequest
    results = getattr(sys.modules[request.__module__], "OVDict", None)  # before 2023.0, results are a plain dict
    _wrap(ov.Core, "read_model", _note_model_file)
    _wrap(ov.Core, "compile_model", after=note_compiled)
    _wrap(request, "infer", note_inputs, note_outputs, is_inference=True)
    _wrap(ov.CompiledModel, "infer_new_request", note_direct_inputs, note_outputs, is_inference=True)
    _wrap(request, "start_async", note_inputs, is_inference=True)
    _wrap(ov.AsyncInferQueue, "start_async", note_inputs, is_inference=True)
    _wrap(results, "__getitem__", lambda found, key: note_taken(list(found.keys()), key))
    for name in ("set_tensor", "set_input_tensor", "set_input_tensors", "set_tensors", "get_input_tensor"):
        _wrap(request, name, note_staging)
    for name in ("get_tensor", "get_output_tensor"):
        # The queue hands out requests of the base class.
        _wrap(request.__mro__[-3], name, lambda one, key=0: note_taken(one.model_outputs, key))


def _patch_preprocessing(module: Any) -> None:
    _wrap(module.PrePostProcessor, "build", lambda _: setattr(_state, "has_preprocessing", True))


def _patch_tensorflow(tf: Any) -> None:
    for module in (tf.io, tf.image):
        for name in ("decode_image", "decode_jpeg", "decode_png", "decode_bmp"):
            _wrap(module, name, _note_picture)
    if "keras" in _PATCHES:
        _wrap(tf.compat.v1.Session, "run", _note_session_inputs, _note_session_outputs, is_inference=True)


class _Results(dict):  # type: ignore[type-arg]
    """Tells which of the original's outputs the reference program takes."""

    def __getitem__(self, key: Any) -> Any:
        _call_quietly(_recorder.add_taken, [str(key)])
        return super().__getitem__(key)


def _note_call(_: Any, *arguments: Any, **options: Any) -> None:
    _recorder.add_inference([*arguments, *options.values()])


def _note_results(result: Any, *_: Any, **__: Any) -> Any:
    _recorder.add_outputs(result)
    return _Results(result) if type(result) is dict else None


def _note_session_inputs(_: Any, fetches: Any, feed_dict: Any = None, *__: Any, **___: Any) -> None:
    _recorder.add_inference(feed_dict or {})


def _note_session_outputs(result: Any, *_: Any, **__: Any) -> None:
    _recorder.add_outputs(result)


def _patch_restored_functions(module: Any) -> None:
    for kind in ("RestoredFunction", "_WrapperFunction", "WrappedFunction"):
        _wrap(getattr(module, kind, None), "__call__", _note_call, _note_results, is_inference=True)


def _patch_keras(keras: Any) -> None:
    for name in ("__call__", "predict", "predict_on_batch"):
        _wrap(keras.Model, name, _note_call, _note_results, is_inference=True)


def _patch_litert(module: Any) -> None:
    def note_output(result: Any, interpreter: Any, index: int) -> None:
        name = next(one["name"] for one in interpreter.get_output_details() if one["index"] == index)
        _recorder.add_outputs({name: result})
        _recorder.add_taken([name])

    _wrap(module.Interpreter, "set_tensor", _note_call, is_inference=True)
    _wrap(module.Interpreter, "get_tensor", after=note_output)
    _wrap(module.SignatureRunner, "__call__", _note_call, _note_results, is_inference=True)


_PATCHES = {
    "PIL.Image": _patch_pillow,
    "cv2": _patch_opencv,
    "openvino": _patch_openvino,
    "openvino.preprocess": _patch_preprocessing,
    "openvino.runtime": _patch_openvino,
    "tensorflow": _patch_tensorflow,
}
_ORIGINAL_PATCHES = {
    "keras": _patch_keras,
    "tf_keras": _patch_keras,
    "tensorflow.python.saved_model.function_deserialization": _patch_restored_functions,
    "tensorflow.python.saved_model.load": _patch_restored_functions,
    "tensorflow.python.eager.wrap_function": _patch_restored_functions,
    "tensorflow.lite.python.interpreter": _patch_litert,
    "ai_edge_litert.interpreter": _patch_litert,
    "tflite_runtime.interpreter": _patch_litert,
}
"""Only the reference program is watched for these, so that a trainer is left alone."""
