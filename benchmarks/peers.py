"""ONNX Runtime, OpenVINO and PyTorch as functions of no arguments, for one model and its inputs."""

import contextlib
import io
import logging
import os
import tempfile
import warnings
from pathlib import Path

import onnxruntime
import openvino
import torch

leaves = torch.utils._pytree.tree_leaves
#: Exporting takes long, so LAMINA_ONNX_DIR may name a folder that keeps the files.
FOLDER = Path(os.environ.get("LAMINA_ONNX_DIR") or tempfile.mkdtemp())


class _Flat(torch.nn.Module):
    """Takes the tensors among the inputs by position, and gives a tuple."""

    def __init__(self, model, inputs):
        super().__init__()
        self.model, self.inputs = model, inputs
        self.names = [name for name, x in inputs.items() if isinstance(x, torch.Tensor)]

    def forward(self, *tensors):
        return tuple(
            leaves(self.model(**self.inputs | dict(zip(self.names, tensors, strict=True))))
        )


def onnx_file(name, model, inputs):
    if not (path := FOLDER / f"{name}.onnx").exists():
        flat = _Flat(model, inputs).eval()
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            torch.onnx.export(flat, tuple(inputs[x] for x in flat.names), path, external_data=False)
    return path


def onnx_runtime(model, arrays, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feed = dict(zip((x.name for x in session.get_inputs()), arrays, strict=True))
    return lambda: session.run(None, feed)


def open_vino(model, arrays, threads):
    core = openvino.Core()
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    settings |= {"PERFORMANCE_HINT": "LATENCY", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    return lambda: [*request.infer(arrays, share_inputs=True, share_outputs=True).values()]


def peers_of(name, model, inputs, threads):
    path = onnx_file(name, model, inputs)
    arrays = [x.numpy() for x in inputs.values() if isinstance(x, torch.Tensor)]
    return {
        "ONNX Runtime": onnx_runtime(path, arrays, threads),
        "OpenVINO": open_vino(path, arrays, threads),
        "PyTorch": lambda: model(**inputs),
    }
