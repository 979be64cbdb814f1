"""python application.py WAY MISTAKE [IR] classifies a few pictures, in one of the ways to infer."""

import sys
from pathlib import Path

import cv2
import openvino as ov

way, mistake, xml = (*sys.argv[1:], "ir/plain/model.xml")[:3]
decisions = []
if way == "opencv":
    network = cv2.dnn.readNet("maps.tflite")
else:
    model = ov.Core().read_model(xml)
    if way == "preprocessor":
        steps = ov.preprocess.PrePostProcessor(model)
        steps.input().preprocess().scale(255)
        model = steps.build()
    compiled = ov.Core().compile_model(model, "CPU")
    request, queue = compiled.create_infer_request(), ov.AsyncInferQueue(compiled, 2)
    queue.set_callback(lambda done, _: decisions.append(done.get_output_tensor(1).data.argmax()))
for path in sorted(Path("val").glob("*/*.png"))[::20]:
    x = cv2.imread(str(path))[None].astype("float32") / (1 if way == "preprocessor" else 255)
    if mistake != "bgr":
        x = x[..., ::-1].copy()
    if way == "opencv":
        network.setInput(x.transpose(0, 3, 1, 2))
        decisions.append(network.forward().argmax())
    elif way == "queue":
        queue.start_async({0: x})
        queue.wait_all()
    elif way == "tensor":
        request.set_input_tensor(ov.Tensor(x))
        request.start_async()
        request.wait()
        decisions.append(request.get_tensor("probs").data.argmax())
    else:
        decisions.append(request.infer({"image": x})["probs"].argmax())
print(*decisions)
