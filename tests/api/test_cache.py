"""The disk cache, the targets and the progress line."""

import io
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lamina
from lamina import ir
from lamina.cli.main import main
from lamina.driver import cache, progress
from lamina.driver.requests import Request
from lamina.targets import host
from lamina.targets import named as targets

COUNTER = """
memref.global "private" @count : memref<i32> = dense<0>
func.func @main(%by: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %fine = arith.cmpi sgt, %by, %zero : i32
  cf.assert %fine, "goes down"
  %count = memref.get_global @count : memref<i32>
  %old = memref.load %count[] : memref<i32>
  %new = arith.addi %old, %by : i32
  memref.store %new, %count[] : memref<i32>
  return %new : i32
}
func.func private @seven() -> i32 {
  %seven = arith.constant 7 : i32
  return %seven : i32
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """With stand-ins for Lamina's source files."""
    monkeypatch.setenv("LAMINA_CACHE_DIR", str(tmp_path / "cache"))
    (package := tmp_path / "package").mkdir()
    monkeypatch.setattr(cache, "_PACKAGE", package)
    return tmp_path / "cache"


@pytest.fixture
def compilations(monkeypatch):
    made, compile = [], Request.compile
    monkeypatch.setattr(Request, "compile", lambda *a: made.append(a) or compile(*a))
    return made


def stored(text, value):
    return cache.cached(ir.Source(text), (), lambda: value)


def test_a_hit_has_its_own_globals_and_names_its_own_file(tmp_path, compilations, folder):
    (path := tmp_path / "again.mlir").write_text(COUNTER)
    first, *others = map(lamina.compile, [COUNTER, path, lamina.parse(COUNTER)])
    assert [first.main(2), first.main(2), *(other.main(3) for other in others)] == [2, 4, 3, 3]
    assert len(compilations) == 1
    with pytest.raises(lamina.Error, match=r"again\.mlir:6:3: error: assertion failed: goes down"):
        others[0].main(-1)
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600]


def test_the_text_and_each_option_are_in_the_key(compilations):
    for _ in range(2):
        for options in {"threads": 1}, {"threads": 2}, {"threads": 1, "sanitize": True}:
            assert lamina.compile(COUNTER, **options).main(2) == 2
        assert lamina.compile(COUNTER.replace("addi", "subi"), threads=1).main(2) == -2
    assert len(compilations) == 4


def test_the_command_keys_on_its_entry_and_can_do_without(tmp_path, folder, compilations, capsys):
    (path := tmp_path / "a.mlir").write_text(COUNTER)
    assert lamina.compile(path, cache=False).main(1) == 1
    assert main(["run", str(path), "--input", "4", "--no-cache"]) == 0
    assert not folder.exists()
    for flags in [["--input", "5"], ["-e", "seven"], ["--input", "6"], ["-e", "seven"]]:
        assert main(["run", str(path), *flags]) == 0
    assert main(["run", str(path)]) == 1
    output = capsys.readouterr()
    assert (output.out.split(), len(compilations)) == ([*"45767"], 4)
    assert "a.mlir:3:1: error: @main takes 1 arguments" in output.err


def test_a_hit_loads_no_compiler(tmp_path):
    (path := tmp_path / "a.mlir").write_text(COUNTER)
    script = f"""
import pathlib, sys
from lamina.driver import cache
from lamina.runtime import parts
from lamina.cli.main import main
cache._PACKAGE = pathlib.Path({str(cache._PACKAGE)!r})
parts.compile_object = None
main(["run", {str(path)!r}, "--input", "4"])
print(*sys.modules)"""
    assert main(["run", str(path), "--input", "4"]) == 0
    result, *modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {f"lamina.{name}" for name in ("spec", "text", "dialects", "rewrite", "transforms")}
    assert (result, {*heavy, "ml_dtypes"} & {*modules}) == ("4", set())


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-3],
        lambda data: data.replace(b"old", b"odd"),
        lambda data: data.replace(b"cache 1", b"cache 2"),
    ],
)
def test_a_damaged_entry_is_replaced(folder, damage):
    assert [stored("a", "old"), stored("a", "new")] == ["old", "old"]
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [stored("a", "new"), stored("a", "newer")] == ["new", "new"]


def test_an_entry_that_others_may_write_is_not_read(folder):
    stored("a", "old")
    next(folder.iterdir()).chmod(0o666)
    assert stored("a", "new") == "new"


def test_a_folder_that_cannot_be_made_is_no_error(folder):
    folder.write_text("a file")
    assert [stored("a", 1), stored("a", 2)] == [1, 2]


def test_an_edit_of_lamina_outdates_all(monkeypatch):
    stored("a", 1)
    monkeypatch.setattr("lamina.startup.IMPORTED_AT", 0)
    (cache._PACKAGE / "new.py").write_text("")
    assert [stored("a", 2), stored("a", 3)] == [2, 3]  # This process has older code.
    monkeypatch.setattr("lamina.startup.IMPORTED_AT", time.time_ns())
    assert [stored("a", 4), stored("a", 5)] == [4, 4]


def test_the_entries_used_longest_ago_go(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 3500)
    folder.mkdir()
    (notes := folder / "notes.txt").write_bytes(bytes(5000))
    for name in "abcad":
        stored(name, name * 1000)
        time.sleep(0.02)
    assert [stored(name, "gone")[:4] for name in "acdb"] == ["aaaa", "cccc", "dddd", "gone"]
    assert notes.exists()


def test_writers_at_once_leave_one_whole_entry(folder):
    values = [bytes([number]) * 200_000 for number in range(16)]
    with ThreadPoolExecutor(8) as writers:
        assert {*writers.map(lambda value: stored("a", value), values)} <= {*values}
    assert stored("a", None) in values
    assert len([*folder.iterdir()]) == 1


def test_warnings_come_each_time():
    old = "func @main() -> i32 {\n %0 = constant 7 : i32\n return %0 : i32\n}"
    for _ in range(2):
        with pytest.warns(FutureWarning):
            assert lamina.compile(old).main() == 7


MATMUL = """
func.func @main(%a: tensor<37x50xf32>, %b: tensor<50x70xf32>, %c: tensor<37x70xf32>)
    -> tensor<37x70xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<37x50xf32>, tensor<50x70xf32>)
    outs(%c : tensor<37x70xf32>) -> tensor<37x70xf32>
  return %r : tensor<37x70xf32>
}"""


@pytest.mark.parametrize(("target", "feature"), [("avx2", "avx2"), ("avx512", "avx512vl")])
def test_targets(target, feature):
    if not host.host_features().get(feature):
        pytest.skip(f"this processor lacks {feature}")
    rng = np.random.default_rng(0)
    a, b, c = (rng.random(shape, np.float32) for shape in [(37, 50), (50, 70), (37, 70)])
    np.testing.assert_allclose(lamina.compile(MATMUL, target=target).main(a, b, c), a @ b + c, 1e-5)


def test_targets_that_cannot_run_are_refused(monkeypatch):
    with pytest.raises(lamina.Error, match="no target 'sparc'; the targets are host, avx2, avx512"):
        lamina.compile(COUNTER, target="sparc")
    monkeypatch.setattr(targets, "host_features", lambda: {"avx": True})
    with pytest.raises(lamina.Error, match="cannot run code for 'avx2': it lacks avx2, bmi"):
        lamina.compile(COUNTER, target="avx2")


@pytest.mark.parametrize(("is_terminal", "quiet", "shows"), [(1, 0, 1), (1, 60, 0), (0, 0, 0)])
def test_progress_shows_on_a_terminal_after_a_while(monkeypatch, is_terminal, quiet, shows):
    (stream := io.StringIO()).isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet)
    with progress.progress("compiling"):
        time.sleep(0.05)
        while shows and not stream.getvalue():
            time.sleep(0.01)
    text = stream.getvalue()
    assert ("compiling: " in text and text.endswith("\r\x1b[K")) if shows else not text
