"""`lamina run --profile`, `lamina.profile`, and the kernels that `lamina explain` lists."""

import re
from pathlib import Path

import numpy as np
import pytest

import lamina
from lamina.cli.main import main

SOURCE = """func.func @main(%x: tensor<?x64xf32>, %z: tensor<100xcomplex<f32>>) -> (tensor<?x64xf32>, tensor<100xcomplex<f32>>) {
  %w = arith.constant dense<0.5> : tensor<64x64xf32>
  %v = tensor.extract_slice %x[0, 0] [64, 64] [1, 1] : tensor<?x64xf32> to tensor<64x64xf32>
  %y = linalg.matmul ins(%x, %v : tensor<?x64xf32>, tensor<64x64xf32>) outs(%x : tensor<?x64xf32>) -> tensor<?x64xf32>
  %s = linalg.add ins(%z, %z : tensor<100xcomplex<f32>>, tensor<100xcomplex<f32>>) outs(%z : tensor<100xcomplex<f32>>) -> tensor<100xcomplex<f32>>
  return %y, %s : tensor<?x64xf32>, tensor<100xcomplex<f32>>
}"""
MLP = Path(__file__).parents[2] / "examples/models/mlp.mlir"


def test_each_kernel_has_its_line_and_its_work():
    arguments = np.ones((100, 64), np.float32), np.ones(100, np.complex64)
    profile = lamina.profile(lamina.compile(SOURCE).main, *arguments)
    by_kind = {each.description.split()[0]: each for each in profile.kernels}
    product, scalar = by_kind["product"], by_kind["map"]
    assert (product.line, product.runs, product.operations) == (4, 1, 2 * 100 * 64 * 64)
    assert product.bytes == (2 * 100 + 64) * 64 * 4
    assert scalar.line == 5 and "scalar loops, because there are no vectors" in scalar.description
    assert 0 < sum(each.seconds for each in profile.kernels) <= profile.seconds
    with pytest.raises(TypeError, match="takes a function"):
        lamina.profile(print)


def test_the_command_prints_a_row_for_each_kernel(tmp_path, capsys):
    assert (
        main(["run", str(MLP), "--random", "--profile", "--output", str(tmp_path / "y.npy")]) == 0
    )
    printed = capsys.readouterr().err
    assert (
        len(
            re.findall(r"^mlp.mlir:\d+ +[\d.]+ +[\d.]+% +1 +[\d.]+ +[\d.]+ +product", printed, re.M)
        )
        == 3
    )
    assert re.search(r"One core here does \d+ GFLOP/s", printed)


def test_explain_lists_the_kernels_that_stay_scalar(tmp_path, capsys):
    (file := tmp_path / "in.mlir").write_text(SOURCE)
    assert main(["explain", str(file)]) == 0
    assert "in.mlir:5: kernel: map 100: scalar loops, because" in capsys.readouterr().out
