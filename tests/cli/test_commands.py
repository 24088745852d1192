import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from lamina import ir
from lamina.cli.main import main
from lamina.dialects import arith, memref
from lamina.rewrite import passes, replace

EXAMPLES = Path(__file__).parents[2] / "examples"
SCALE = """\
func.func @scale(%t: tensor<?xf32>, %k: f32) -> (tensor<?xf32>, f32) {
  %c0 = arith.constant 0 : index
  %x = tensor.extract %t[%c0] : tensor<?xf32>
  %y = arith.mulf %x, %k : f32
  %r = tensor.insert %y into %t[%c0] : tensor<?xf32>  // <script>
  return %r, %x : tensor<?xf32>, f32
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scale.mlir").write_text(SCALE)
    np.save("t.npy", np.array([2, 3], np.float32))


@pytest.mark.parametrize("mode", [[], ["--sanitize"], ["--interpret"]])
def test_run_reads_and_writes_arrays(mode):
    assert (
        main(
            [
                "run",
                "scale.mlir",
                *mode,
                "--input",
                "t.npy",
                "--input",
                "-1.5",
                "--output",
                "r.npy",
                "--output",
                "x.npy",
            ]
        )
        == 0
    )
    assert (np.load("r.npy").tolist(), np.load("x.npy").tolist()) == ([-3, 3], 2)


def test_run_prints_results_and_keeps_times_off_standard_output(capfd):
    assert main(["run", "scale.mlir", "--input", "t.npy", "--input", "2", "--time"]) == 0
    out, err = capfd.readouterr()
    assert out == "[4. 3.]\n2.0\n"
    assert "compile:" in err and "run:" in err


def test_the_example_model_matches_numpy():
    shapes = [(128, 784), (1024, 784), (1024,), (1024, 1024), (1024,), (10, 1024), (10,)]
    rng, inputs = np.random.default_rng(0), []
    x, w1, b1, w2, b2, w3, b3 = arrays = [rng.normal(0, 0.1, s).astype(np.float32) for s in shapes]
    for number, array in enumerate(arrays):
        np.save(f"{number}.npy", array)
        inputs += "--input", f"{number}.npy"
    assert main(["run", str(EXAMPLES / "models/mlp.mlir"), *inputs, "--output", "y.npy"]) == 0
    expected = np.maximum(np.maximum(x @ w1.T + b1, 0) @ w2.T + b2, 0) @ w3.T + b3
    np.testing.assert_allclose(np.load("y.npy"), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "scale.mlir:1:1: error: @scale takes 2 arguments, but was given 0"),
        (["-e", "scael", "--random"], "did you mean 'scale'"),
        (["--input", "missing.npy", "--random"], "cannot read 'missing.npy'"),
        (["--input", "scale.mlir", "--random"], "cannot read 'scale.mlir' as a .npy file"),
        (["--input", "1", "--random"], "must be an array"),
        (["--random", "--output", "r.npy"], "has 2 results, but --output names 1"),
        (["--random", "--target", "pdp11"], "no target 'pdp11'"),
    ],
)
def test_a_wrong_command_line_gets_a_message(arguments, words, capfd):
    assert main(["run", "scale.mlir", *arguments]) == 1
    assert words in capfd.readouterr().err


def test_check_passes_the_default_pipeline(capfd):
    assert main(["check", "scale.mlir"]) == 0
    assert "one-shot-bufferize: ok" in capfd.readouterr().out


def miscompile(root):
    for op in root.collect(arith.MulF):
        replace(op, arith.AddF(*op.operands))


def free_too_early(root):
    for op in root.collect(memref.Alloc):
        ir.Builder.after(op).insert(memref.Dealloc(op.memref))


def forget_frees(root):
    for op in root.collect(memref.Dealloc):
        ir.edit.erase(op)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (miscompile, "the pass 'faulty' changes the result: result 0[0] was 6.0, and is now 5.0"),
        (free_too_early, "the pass 'faulty' breaks memory safety: double free"),
        (forget_frees, "the pass 'faulty' breaks memory safety: memory leak"),
    ],
)
def test_check_names_the_first_faulty_pass(fault, words, capfd, monkeypatch):
    monkeypatch.setitem(passes._passes, "faulty", passes.Pass("faulty", fault, None))
    unused = "  %spare = memref.alloc() : memref<2xf32>\n  memref.dealloc %spare : memref<2xf32>\n  return"
    Path("scale.mlir").write_text(SCALE.replace("  return", unused))
    steps = [
        "-one-shot-bufferize=bufferize-function-boundaries",
        "buffer-deallocation",
        "--faulty",
        "-cse",
    ]
    assert main(["check", "scale.mlir", "--input", "t.npy", "--input", "3", *steps]) == 1
    out, err = capfd.readouterr()
    assert out == "one-shot-bufferize: ok\nbuffer-deallocation: ok\n"
    assert words in err


def test_explain_gives_each_copy_its_line_and_reason(capfd):
    assert main(["explain", "scale.mlir"]) == 0
    out = capfd.readouterr().out
    assert "@scale: 1 buffer, 1 copy" in out
    assert "scale.mlir:5: copies memref<?xf32>" in out
    assert "because the 'tensor.insert' on line 5 would write to an argument" in out


@pytest.mark.parametrize(
    ("target", "words"), [("aarch64+sve", "of [4]-lane vectors"), ("aarch64+sme", "SME tiles")]
)
def test_explain_describes_another_target(target, words, capfd):
    assert main(["explain", str(EXAMPLES / "models/dynamic_batch.mlir"), "--target", target]) == 0
    assert words in capfd.readouterr().out


def test_the_page_needs_nothing_else_and_links_only_to_its_own_lines():
    assert main(["explain", str(EXAMPLES / "models/mlp.mlir"), "-o", "mlp.html"]) == 0
    assert main(["explain", "scale.mlir", "-o", "scale.html"]) == 0
    for page in ("mlp.html", "scale.html"):
        tags, parser = [], HTMLParser()
        parser.handle_starttag = lambda tag, attrs, tags=tags: tags.append((tag, dict(attrs)))
        parser.feed(Path(page).read_text())
        links = {attrs["href"] for _, attrs in tags if "href" in attrs}
        assert links and links <= {f"#{attrs['id']}" for _, attrs in tags if "id" in attrs}
        assert not {"script", "link", "img"} & {tag for tag, _ in tags}


def test_the_page_ranks_kernels_by_their_time():
    assert main(["explain", str(EXAMPLES / "models/mlp.mlir"), "-o", "mlp.html"]) == 0
    rows = re.findall(
        r'<tr class="timed".*?"number">([\d.]+)<.*?"source">(.*?)<.*?<small>(.*?)</small>',
        Path("mlp.html").read_text(),
    )
    times = [float(time) for time, _, _ in rows]
    assert len(rows) >= 3 and times == sorted(times, reverse=True)
    assert any("linalg." in source and "tile" in plan for _, source, plan in rows)


@pytest.mark.parametrize("flags", [["--no-run"], ["--target", "aarch64+sme"]])
def test_the_page_says_why_it_has_no_times(flags):
    assert (
        main(["explain", str(EXAMPLES / "models/dynamic_batch.mlir"), *flags, "-o", "x.html"]) == 0
    )
    assert re.search("(?s)not timed: .*tile", Path("x.html").read_text())
