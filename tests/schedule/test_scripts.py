"""Handles, control flow, libraries and errors of scripts, and `lamina run --schedule`."""

import numpy as np
import pytest
from schedule.harness import load, match, patterns, script, transformed
from schedule.programs import LAYER, MATMUL

import lamina
from lamina.cli.main import main
from lamina.rewrite import run_pipeline
from lamina.rewrite.pipeline import parse_pipeline
from lamina.text import print_op

MATMULS = match("linalg.matmul")
TILE = "%t, %l = transform.structured.tile_using_for %op tile_sizes [2] : (H) -> 2H\n"


def mark(handle):
    return f'transform.annotate {handle} "marked" : H\n'


def marked(program, steps):
    return [op.name for op in transformed(program, steps).walk() if "marked" in op.attrs]


@pytest.mark.parametrize(
    "steps",
    [
        MATMULS + TILE + mark("%op"),
        MATMULS + match("linalg.matmul", "%twin") + TILE + mark("%twin"),
        MATMULS + match("arith.muli", "%inner") + TILE + mark("%inner"),
        MATMULS
        + f"transform.foreach %op : H {{\n^bb0(%each: H):\n {TILE.replace('%op', '%each')} }}\n"
        + mark("%op"),
    ],
    ids=["itself", "alias", "nested", "foreach"],
)
def test_a_consumed_handle_is_reported(steps):
    with pytest.raises(lamina.Error, match="invalidated") as caught:
        transformed(MATMUL, steps)
    assert "annotate" in caught.value.message
    assert "tile_using_for" in str(caught.value) or "foreach" in str(caught.value)


def test_a_handle_to_an_enclosing_op_survives():
    assert marked(MATMUL, MATMULS + match("func.func", "%f") + TILE + mark("%f")) == ["func.func"]


def test_a_handle_follows_a_replacement():
    program = """func.func @f(%a: tensor<4xi32>) -> tensor<?xi32> {
      %c = tensor.cast %a : tensor<4xi32> to tensor<?xi32>
      %r = linalg.square ins(%c : tensor<?xi32>) outs(%c : tensor<?xi32>) -> tensor<?xi32>
      return %r : tensor<?xi32>
    }""".replace("i32", "f32")
    steps = match("linalg.square") + patterns("canonicalization")
    steps += "transform.structured.vectorize %op : H"
    assert "vector<4xf32>" in print_op(transformed(program, steps))


def test_navigation():
    steps = f"""{MATMULS}
      %fill = transform.get_producer_of_operand %op[2] : (H) -> H
      %user = transform.get_consumers_of_result %op[0] : (H) -> H
      %v = transform.get_operand %user[1] : (H) -> !transform.any_value
      %source = transform.get_defining_op %v : (!transform.any_value) -> H
      %all = transform.merge_handles deduplicate %fill, %source, %fill : H
      %two:2 = transform.split_handle %all : (H) -> 2H
      {mark("%two#0")} {mark("%two#1")}"""
    assert marked(LAYER, steps) == ["linalg.fill", "linalg.broadcast"]


def test_a_failed_alternative_is_undone():
    steps = f"""transform.alternatives %root : H {{
      ^bb0(%scope: H):
        {(MATMULS + TILE).replace("%root", "%scope")}
        transform.match.operation_empty %t : H
      }}, {{
      ^bb0(%scope: H):
        {MATMULS.replace("%root", "%scope")} {mark("%op")}
      }}"""
    text = print_op(transformed(MATMUL, steps))
    assert "marked" in text
    assert "scf.for" not in text


def test_failures_can_be_suppressed():
    steps = f"""{MATMULS} transform.sequence %op : H failures(suppress) {{
      ^bb0(%each: H):
        transform.match.operation_name %each ["linalg.fill"] : H
        {mark("%each")}
      }}"""
    assert marked(MATMUL, steps) == ["linalg.matmul"]
    with pytest.raises(lamina.Error, match=r"does not match 'linalg\.matmul'"):
        transformed(MATMUL, steps.replace("suppress", "propagate"))


LIBRARY = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @is_fill(%op: H {transform.readonly}) -> H {
    transform.match.operation_name %op ["linalg.fill"] : H
    transform.yield %op : H
  }
  transform.named_sequence @mark(%op: H {transform.readonly}) {
    transform.annotate %op "marked" : H
    transform.yield
  }
  transform.named_sequence @collect(%root: H {transform.readonly}) {
    %op = transform.collect_matching @is_fill in %root : (H) -> H
    transform.include @mark failures(propagate) (%op) : (H) -> ()
    transform.yield
  }
  transform.named_sequence @visit(%root: H {transform.consumed}) {
    %new = transform.foreach_match in %root @is_fill -> @mark : (H) -> H
    transform.yield
  }
  transform.named_sequence @forever(%root: H {transform.readonly}) {
    transform.include @forever failures(propagate) (%root) : (H) -> ()
    transform.yield
  }
}""".replace("H", "!transform.any_op")


def with_library(folder, entry):
    (folder / "library.mlir").write_text(LIBRARY)
    passes = f"""transform-preload-library{{transform-library-paths={folder}}},
        transform-interpreter{{entry-point={entry}}}"""
    run_pipeline(module := load(LAYER), parse_pipeline(passes))
    return module


@pytest.mark.parametrize("entry", ["collect", "visit"])
def test_matchers_of_a_library(tmp_path, entry):
    module = with_library(tmp_path, entry)
    assert [op.name for op in module.walk() if "marked" in op.attrs] == ["linalg.fill"]


@pytest.mark.parametrize(("entry", "message"), [("forever", "itself"), ("colect", "'collect'")])
def test_bad_entry_points(tmp_path, entry, message):
    with pytest.raises(lamina.Error, match=message):
        with_library(tmp_path, entry)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (match("func.func") + TILE, "does not apply to 'func.func'"),
        (MATMULS + '%x = transform.cast %op : H to !transform.op<"scf.for">', "cannot stand for"),
        (MATMULS + TILE.replace("[2]", "[0, 0, 0, 2]"), "has only 3 loops"),
        (MATMULS + TILE.replace("[2]", "[2, 2]"), "makes 2 loops"),
        (MATMULS + TILE.replace("[2]", "[-2]"), "negative size"),
        (MATMULS + "%x:2 = transform.split_handle %op : (H) -> 2H", "expects 2 items"),
        ('%x = transform.apply_registered_pass "cze" to %root : (H) -> H', "no pass 'cze'"),
        (patterns("vector.lower_gather"), "is not supported"),
    ],
)
def test_errors_point_at_the_step(steps, message):
    with pytest.raises(lamina.Error, match=message) as caught:
        transformed(MATMUL, steps)
    assert "transform." in str(caught.value).splitlines()[1]


def test_a_registered_pass_takes_options():
    steps = """%n = transform.param.constant 3 -> !transform.any_param
      %x = transform.apply_registered_pass "linalg-tile" with options = {"tile-sizes" = [2, %n]}
        to %root : (H, !transform.any_param) -> H"""
    assert "step %c3" in print_op(transformed(MATMUL, steps))


BUFFERIZE = """%b = transform.bufferization.one_shot_bufferize %root
  {bufferize_function_boundaries = true} : (H) -> H"""


@pytest.mark.parametrize("flags", [[], ["--interpret"], ["--sanitize"]], ids=str)
@pytest.mark.parametrize("last", ["", BUFFERIZE], ids=["tensors", "buffers"])
def test_run_with_a_schedule(tmp_path, capfd, flags, last):
    remark = 'transform.debug.emit_remark_at %l, "tiled" : H\n'
    (path := tmp_path / "a.mlir").write_text(MATMUL + script(MATMULS + TILE + remark + last))
    outputs = []
    for extra in ([], ["--schedule", str(path)]):
        assert main(["run", str(path), "--random", *flags, *extra]) == 0
        outputs.append(capfd.readouterr())
    assert outputs[0].out == outputs[1].out != ""
    assert ["remark: tiled" in each.err for each in outputs] == [False, True]


def test_buffers_must_not_overlap_at_a_call():
    program = lamina.compile("""func.func @f(%a: memref<4xi32>, %b: memref<4xi32>) {
      memref.copy %a, %b : memref<4xi32> to memref<4xi32>
      return
    }""")
    row = np.zeros(8, np.int32)
    program.f(row[:4], row[4:])
    program.f(row[::2], row[1::2])
    with pytest.raises(ValueError, match="arguments 0 and 1 of @f must not overlap"):
        program.f(row[:4], row[3:7])
