"""Common PyTorch ops and layers at realistic sizes. Each entry makes a module and its input."""

import torch
from torch import nn
from torch.nn import functional as F  # noqa: N812


class Call(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *arguments):
        return self.function(*arguments)


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype)


def complex_randn(*shape):
    return torch.randn(shape, dtype=torch.complex64)


def image():
    return randn(1, 64, 112, 112)


def tokens(dtype=torch.float32):
    return randn(512, 768, dtype=dtype)


def heads(length):
    return [randn(1, 8, length, 64) for _ in range(3)]


OPS = {
    "linear": lambda: (nn.Linear(768, 768), tokens()),
    "matmul": lambda: (torch.matmul, tokens(), randn(768, 512)),
    "batched matmul": lambda: (torch.bmm, randn(32, 128, 64), randn(32, 64, 128)),
    "matrix times vector": lambda: (torch.mv, randn(4096, 4096), randn(4096)),
    "vector times matrix": lambda: (torch.matmul, randn(1, 4096), randn(4096, 4096)),
    "complex matmul": lambda: (torch.matmul, complex_randn(256, 256), complex_randn(256, 256)),
    "attention": lambda: (F.scaled_dot_product_attention, *heads(1024)),
    "causal attention": lambda: (
        lambda *x: F.scaled_dot_product_attention(*x, is_causal=True),
        *heads(1024),
    ),
    "conv 3x3": lambda: (nn.Conv2d(64, 64, 3, padding=1), image()),
    "conv 1x1": lambda: (nn.Conv2d(64, 128, 1), image()),
    "conv 7x7 strided": lambda: (nn.Conv2d(3, 64, 7, 2, 3), randn(1, 3, 224, 224)),
    "depthwise conv": lambda: (nn.Conv2d(64, 64, 3, padding=1, groups=64), image()),
    "grouped conv": lambda: (nn.Conv2d(64, 64, 3, padding=1, groups=4), image()),
    "conv 1d": lambda: (nn.Conv1d(128, 128, 5, padding=2), randn(1, 128, 2000)),
    "conv 3d": lambda: (nn.Conv3d(16, 32, 3, padding=1), randn(1, 16, 16, 32, 32)),
    "transposed conv": lambda: (nn.ConvTranspose2d(128, 64, 4, 2, 1), randn(1, 128, 32, 32)),
    "transposed conv 2x2": lambda: (nn.ConvTranspose2d(128, 64, 2, 2), randn(1, 128, 56, 56)),
    "max pool": lambda: (nn.MaxPool2d(3, 2, 1), image()),
    "average pool": lambda: (nn.AvgPool2d(2), image()),
    "adaptive pool": lambda: (nn.AdaptiveAvgPool2d(10), image()),
    "global pool": lambda: (nn.AdaptiveAvgPool2d(1), image()),
    "reflection pad": lambda: (nn.ReflectionPad2d(3), image()),
    "replication pad": lambda: (nn.ReplicationPad2d(2), image()),
    "constant pad": lambda: (nn.ZeroPad2d(2), image()),
    "nearest upsample": lambda: (nn.Upsample(scale_factor=2), image()),
    "bilinear upsample": lambda: (nn.Upsample(scale_factor=2, mode="bilinear"), image()),
    "bicubic upsample": lambda: (nn.Upsample(scale_factor=2, mode="bicubic"), randn(1, 16, 64, 64)),
    "pixel shuffle": lambda: (nn.PixelShuffle(2), image()),
    "batch norm": lambda: (nn.BatchNorm2d(64), image()),
    "group norm": lambda: (nn.GroupNorm(8, 64), image()),
    "instance norm": lambda: (nn.InstanceNorm2d(64), image()),
    "layer norm": lambda: (nn.LayerNorm(768), tokens()),
    "rms norm": lambda: (nn.RMSNorm(768), tokens()),
    "softmax": lambda: (nn.Softmax(-1), tokens()),
    "softmax in f16": lambda: (nn.Softmax(-1), tokens(torch.float16)),
    "log softmax": lambda: (nn.LogSoftmax(-1), tokens()),
    "cross entropy": lambda: (F.cross_entropy, tokens(), torch.randint(768, (512,))),
    "gelu": lambda: (nn.GELU(), tokens()),
    "silu": lambda: (nn.SiLU(), tokens()),
    "tanh": lambda: (torch.tanh, tokens()),
    "sqrt in f16": lambda: (torch.sqrt, tokens(torch.float16).abs()),
    "add in bf16": lambda: (torch.add, tokens(torch.bfloat16), tokens(torch.bfloat16)),
    "remainder": lambda: (torch.fmod, tokens() * 100, tokens()),
    "complex product": lambda: (torch.mul, complex_randn(512, 384), complex_randn(512, 384)),
    "sum of columns": lambda: (lambda x: x.sum(0), tokens()),
    "variance": lambda: (lambda x: x.var(1), tokens()),
    "argmax": lambda: (lambda x: x.argmax(1), tokens()),
    "cumsum": lambda: (lambda x: x.cumsum(1), tokens()),
    "sort": lambda: (lambda x: x.sort().values, tokens()),
    "top k": lambda: (lambda x: x.topk(10).values, randn(8, 50_000)),
    "embedding": lambda: (nn.Embedding(30_000, 768), torch.randint(30_000, (512,))),
    "gather": lambda: (lambda x, i: x.gather(1, i), tokens(), torch.randint(768, (512, 768))),
    "index add": lambda: (
        lambda x, i: x.new_zeros(100, 768).index_add(0, i, x),
        tokens(),
        torch.randint(100, (512,)),
    ),
    "transpose": lambda: (lambda x: x.t().contiguous(), tokens()),
    "concatenate": lambda: (lambda *x: torch.cat(x, 1), tokens(), tokens()),
    "flip": lambda: (lambda x: x.flip(1), tokens()),
    "real fft": lambda: (torch.fft.rfft, randn(256, 1024)),
    "lstm": lambda: (nn.LSTM(128, 256), randn(100, 8, 128)),
    "gru": lambda: (nn.GRU(128, 256), randn(100, 8, 128)),
    "encoder layer": lambda: (nn.TransformerEncoderLayer(256, 8, 1024), randn(128, 2, 256)),
}


def load(name):
    torch.manual_seed(0)
    model, *arguments = OPS[name]()
    return (model if isinstance(model, nn.Module) else Call(model)).eval(), tuple(arguments)
