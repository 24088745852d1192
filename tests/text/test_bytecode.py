import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import lamina
from lamina import ir
from lamina.api.module import load, read_module
from lamina.cli import main, opt
from lamina.text import decode_source, print_op
from lamina.text.bytecode.writer import bytecode_of

FILES = [
    x for x in sorted(Path(__file__).parents[1].glob("dialects/*.mlir")) if "invalid" not in x.name
]
WEIGHTS = np.arange(4096, dtype=np.float32)
MODEL = f"""func.func @f(%x: tensor<4096xf32>) -> tensor<4096xf32> {{
  %w = arith.constant dense_resource<w> : tensor<4096xf32>
  %y = arith.addf %x, %w : tensor<4096xf32>
  return %y : tensor<4096xf32>
}}
{{-# dialect_resources: {{ builtin: {{ w: "0x40000000{WEIGHTS.tobytes().hex()}" }} }} #-}}
"""


@pytest.fixture
def model(tmp_path):
    (text := tmp_path / "m.mlir").write_text(MODEL)
    path = tmp_path / "m.mlirbc"
    assert opt.main([str(text), "-emit-bytecode", "-o", str(path)]) == 0
    return path


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_dialect_reads_back(path):
    for part in path.read_text().split("// -----"):
        module = read_module(ir.Source(part), True)
        again = read_module(decode_source(bytecode_of(module), "x"), True)
        assert print_op(again, generic=True) == print_op(module, generic=True)


def test_a_model_compiles_and_its_pickle_outlives_the_file(model):
    assert model.stat().st_size < 1.1 * WEIGHTS.nbytes
    stored = pickle.dumps(program := lamina.compile(model))
    np.testing.assert_array_equal(program.f(WEIGHTS), 2 * WEIGHTS)
    model.unlink()
    np.testing.assert_array_equal(pickle.loads(stored).f(WEIGHTS), 2 * WEIGHTS)


def test_commands_take_bytecode(model, tmp_path):
    x, y = tmp_path / "x.npy", tmp_path / "y.npy"
    np.save(x, WEIGHTS)
    assert main.main(["run", str(model), "--input", str(x), "--output", str(y)]) == 0
    np.testing.assert_array_equal(np.load(y), 2 * WEIGHTS)
    assert main.main(["explain", str(model)]) == 0


def test_rewriting_the_file_leaves_a_loaded_model_whole(model):
    program = lamina.compile(model)
    assert opt.main([str(model), "-canonicalize", "-o", str(model)]) == 0
    np.testing.assert_array_equal(program.f(WEIGHTS), 2 * WEIGHTS)


def test_a_file_cut_anywhere_is_refused():
    data = bytecode_of(load(Path(__file__).parents[2] / "examples/reverse.mlir"))
    for end in range(4, len(data)):
        with pytest.raises(lamina.Error, match=r"^cut\.mlirbc:.*bytecode"):
            read_module(decode_source(data[:end], "cut.mlirbc"))


@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="needs mlir-opt-22")
@pytest.mark.parametrize("version", range(7))
def test_upstream_reads_it_and_writes_it_back(model, version):
    command = ["mlir-opt-22", model, "-emit-bytecode", f"-emit-bytecode-version={version}"]
    data = subprocess.run(command, capture_output=True, check=True).stdout
    assert print_op(read_module(decode_source(data, "x"))) == print_op(load(MODEL))
