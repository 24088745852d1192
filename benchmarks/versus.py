"""Lamina against the fastest peer, on real models and on their parts. Above 1, Lamina is faster.

python benchmarks/versus.py [--rounds N] [SECTION...]

The sections are models, threads, dynamic, narrow, generate, ops and sparse. Each result is checked
before it is timed.
"""

import argparse
import statistics
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import peers
import pretrained
import sparse
import torch
import torch_ops
from chart import bar_chart
from timing import interleaved

import lamina
from lamina.driver.profiling import core_limits

SHAPES = (256, 1024, 1024), (1, 2048, 4096)


def compiled(model, args=(), kwargs=None, threads=1, **export):
    exported = torch.export.export(model, args, kwargs, **export)
    forward = lamina.compile(exported, threads=threads, cache=False).forward
    return partial(forward, *args, **kwargs or {})


def is_right(job, wanted, tolerance=1e-4):
    got = [torch.as_tensor(x).to(y.dtype) for x, y in zip(peers.leaves(job()), wanted, strict=True)]
    return pretrained.error(got, wanted) <= tolerance


def race(name, ours, others, wanted, rounds, tolerance=1e-4, **timing):
    """Peers that are wrong do not count."""
    wanted = [x.double() if not x.is_complex() else x for x in peers.leaves(wanted)]
    if not is_right(ours, wanted, tolerance):
        raise SystemExit(f"Lamina's result for {name} is wrong")
    right = {peer: job for peer, job in others.items() if is_right(job, wanted, tolerance)}
    times = interleaved({"Lamina": ours, **right}, rounds, **timing)
    own, best = times.pop("Lamina"), min(times, key=times.get)
    return name, own, best, times[best]


def models(rounds, threads=1, names=pretrained.SCORED):
    torch.set_num_threads(threads)
    for name in names:
        model, inputs = pretrained.load(name)
        ours, others = (
            compiled(model, (), inputs, threads),
            peers.peers_of(name, model, inputs, threads),
        )
        yield race(name, ours, others, model(**inputs), rounds, pause=0.05 * (threads > 1))
    torch.set_num_threads(1)


def dynamic(rounds):
    model, _ = pretrained.load("minilm")
    shapes = {"input_ids": dict.fromkeys((0, 1), torch.export.Dim.AUTO)}
    example = {"input_ids": torch.randint(1000, (2, 40))}
    forward = compiled(model, (), example, dynamic_shapes=shapes).func
    for shape in (1, 128), (4, 50):
        inputs = {"input_ids": torch.randint(1000, shape)}
        others = {"static build": compiled(model, (), inputs)}
        yield race(f"minilm {shape}", partial(forward, **inputs), others, model(**inputs), rounds)


def _onnx_product(x, weights):
    helper, is_integer = onnx.helper, weights.dtype == np.int8
    kinds = (
        (onnx.TensorProto.INT8, onnx.TensorProto.INT32)
        if is_integer
        else [onnx.TensorProto.FLOAT] * 2
    )
    nodes = [helper.make_node("MatMulInteger" if is_integer else "MatMul", ["x", "w"], ["y"])]
    inputs = [helper.make_tensor_value_info("x", kinds[0], x.shape)]
    outputs = [helper.make_tensor_value_info("y", kinds[1], None)]
    graph = helper.make_graph(
        nodes, "product", inputs, outputs, [onnx.numpy_helper.from_array(weights, "w")]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()


class _Product(torch.nn.Module):
    def __init__(self, weights):
        super().__init__()
        self.register_buffer("weights", weights)

    def forward(self, x):
        return torch._int_mm(x, self.weights) if x.dtype == torch.int8 else x @ self.weights


def narrow(rounds):
    for dtype in torch.int8, torch.bfloat16, torch.float16:
        for rows, depth, columns in SHAPES:
            draw = partial(torch.randint, -128, 128) if dtype == torch.int8 else torch.randn
            x, w = draw((rows, depth)).to(dtype), draw((depth, columns)).to(dtype)
            arrays = [(y if dtype == torch.int8 else y.float()).numpy() for y in (x, w)]
            model, others = _onnx_product(*arrays), {}
            others["ONNX Runtime"] = peers.onnx_runtime(model, arrays[:1], 1)
            others["OpenVINO"] = peers.open_vino(model, arrays[:1], 1)
            others["PyTorch in f32"] = partial(torch.matmul, x.float(), w.float())
            if (
                rows == 1 and dtype != torch.int8
            ):  # With more rows it takes seconds without AVX-512.
                others["PyTorch"] = partial(torch.nn.functional.linear, x, w.T.contiguous())
            name = f"{str(dtype).removeprefix('torch.')} {rows}x{depth}x{columns}"
            ours, tolerance = compiled(_Product(w), (x,)), 0 if dtype == torch.int8 else 1e-2
            yield race(name, ours, others, x.double() @ w.double(), rounds, tolerance, calls=3)


def _seconds_per_token(generate):
    def seconds(count):
        start = time.perf_counter()
        generate(min_new_tokens=count, max_new_tokens=count, do_sample=False)
        return time.perf_counter() - start

    seconds(4)
    return (min(seconds(36) for _ in range(3)) - min(seconds(4) for _ in range(3))) / 32


def generate(_):
    for dtype in torch.float32, torch.bfloat16:
        model = pretrained.load("smollm2")[0].to(dtype)
        prompt = torch.randint(1000, (1, 16))
        run = partial(model.generate, prompt, attention_mask=torch.ones_like(prompt))
        wanted = model(prompt).logits.float()
        torch.compiler.reset()
        model.forward = torch.compile(model.forward, backend="lamina", dynamic=True)
        if pretrained.error(model(prompt).logits.float(), wanted) > (
            1e-4 if dtype == torch.float32 else 0.1
        ):
            raise SystemExit("Lamina's logits are wrong")
        size = sum(x.nbytes for x in model.parameters())
        yield f"smollm2 in {dtype}", _seconds_per_token(run), "memory", size / core_limits().bytes


def ops(rounds):
    for name in torch_ops.OPS:
        model, arguments = torch_ops.load(name)
        eager, is_narrow = partial(model, *arguments), "16" in name
        tolerance = 1e-2 if is_narrow else 1e-4
        yield race(
            name,
            compiled(model, arguments),
            {"PyTorch": eager},
            eager(),
            rounds,
            tolerance,
            calls=2,
        )


SECTIONS = {
    "models": models,
    "threads": partial(models, threads=2),
    "dynamic": dynamic,
    "narrow": narrow,
    "generate": generate,
    "ops": ops,
    "sparse": sparse.rows,
}
#: Models that the schedule was not tuned on. They run only when asked for.
EXTRAS = {"others": partial(models, names=[*(pretrained.MODELS.keys() - pretrained.SCORED)])}
#: The number of threads of each section of the chart.
CHARTED = {"models": 1, "threads": 2}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", default=[*SECTIONS])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="draw models and threads in this .svg file")
    options, charted = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    for section in options.sections:
        print(
            f"| {section} | Lamina (ms) | Fastest peer | Peer (ms) | Ratio |\n|---|---|---|---|---|"
        )
        ratios = []
        for name, ours, peer, theirs in (SECTIONS | EXTRAS)[section](options.rounds):
            ratios.append(theirs / ours)
            if section in CHARTED:
                charted.setdefault(CHARTED[section], {})[
                    pretrained.MODELS[name][1].split("/")[1]
                ] = ratios[-1]
            print(
                f"| {name} | {ours * 1e3:.3f} | {peer} | {theirs * 1e3:.3f} | {ratios[-1]:.2f} |",
                flush=True,
            )
        mean = statistics.geometric_mean(ratios)
        print(f"\n{section}: geometric mean {mean:.2f}, worst {min(ratios):.2f}\n")
    if options.chart and charted:
        options.chart.write_text(bar_chart(charted))


if __name__ == "__main__":
    main()
