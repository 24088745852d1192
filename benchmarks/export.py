"""Exports the MobileNet and Llama blocks of eager.py, through IREE's torch-mlir."""

import json
import math
import subprocess

import eager
import torch
from inputs import draw_arguments, model_path
from iree.compiler.extras.fx_importer import FxImporter
from iree.compiler.tools.binaries import find_tool

aten = torch.ops.aten
PASSES = [
    "torch-function-to-torch-backend-pipeline",
    "torch-backend-to-linalg-on-tensors-backend-pipeline",
]
#: torch-mlir has no lowering for these, so PyTorch decomposes them first.
BATCH_NORMS = [aten._native_batch_norm_legit_no_training, aten._native_batch_norm_legit]


def uniform(shape, low=-1.0, high=1.0):
    return {"shape": shape, "dtype": "float32", "low": low, "high": high}


def weight(*shape, gain=1):
    """Its range multiplies the variance of what passes through by `gain`."""
    bound = round(math.sqrt(3 * gain / math.prod(shape[1:])), 4)
    return uniform(shape, -bound, bound)


def bias(size):
    return uniform([size], -0.1, 0.1)


def scale(size):
    return uniform([size], 0.8, 1.2)


def conv_bn(out, channels, kernel):
    batch_norm = [bias(out), scale(out), scale(out), bias(out)]
    return [weight(out, channels, kernel, kernel, gain=2), *batch_norm]


def inverted_residual(channels, wide, out, squeezed=0):
    arguments = conv_bn(wide, channels, 1) + conv_bn(wide, 1, 3)
    if squeezed:
        arguments += [weight(squeezed, wide, 1, 1), bias(squeezed)]
        arguments += [weight(wide, squeezed, 1, 1), bias(wide)]
    return arguments + conv_bn(out, wide, 1)


ARGUMENTS = {
    "mobilenet_block": [
        uniform([1, 16, 112, 112]),
        *inverted_residual(16, 96, 24),
        *inverted_residual(24, 144, 24),
        *inverted_residual(24, 144, 96, squeezed=40),
        *inverted_residual(96, 576, 96, squeezed=144),
    ],
    "llama_block": [
        uniform([1, 128, 1024]),
        *[uniform([128, 64])] * 2,  # the rotary tables
        scale(1024),
        *(weight(rows, 1024) for rows in (1024, 256, 256, 1024)),  # 16 query heads, 4 of key, value
        scale(1024),
        *(weight(*shape) for shape in ((2816, 1024), (2816, 1024), (1024, 2816))),
    ],
}


def export(name):
    class Model(torch.nn.Module):
        def forward(self, x, *params):
            return getattr(eager, name)(x, iter(params))

    rows = ",\n".join(f"  {json.dumps(each)}" for each in ARGUMENTS[name])
    model_path(name).with_suffix(".json").write_text(f'{{"args": [\n{rows}\n]}}\n')
    program = torch.export.export(Model(), tuple(map(torch.from_numpy, draw_arguments(name))))
    table = torch.export.default_decompositions().materialize()
    table |= torch._decomp.get_decompositions(BATCH_NORMS)
    importer = FxImporter()
    importer.import_frozen_program(program.run_decompositions(table), func_name="forward")
    command = [find_tool("iree-opt"), f"--pass-pipeline=builtin.module({','.join(PASSES)})"]
    text = subprocess.check_output(command, input=str(importer.module), text=True)
    model_path(name).write_text(text.rstrip() + "\n")


if __name__ == "__main__":
    for name in ARGUMENTS:
        export(name)
