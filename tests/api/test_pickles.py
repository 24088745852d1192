import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

import lamina
from lamina.api import pickling
from lamina.driver import cache
from lamina.driver.requests import Request

SOURCE = """
memref.global "private" @count : memref<i64> = dense<0>
func.func @next() -> i64 {
  %g = memref.get_global @count : memref<i64>
  %one = arith.constant 1 : i64
  %old = memref.atomic_rmw addi %one, %g[] : (i64, memref<i64>) -> i64
  return %old : i64
}
func.func @at(%t: tensor<?xf32>, %i: index) -> f32 {
  %x = tensor.extract %t[%i] : tensor<?xf32>
  return %x : f32
}
"""
V = np.arange(4, dtype=np.float32)


@pytest.fixture(scope="module")
def program():
    return lamina.compile(SOURCE, cache=False, strict_order=True)


@pytest.fixture
def compilations(monkeypatch):
    seen, compile = [], Request.compile
    monkeypatch.setattr(Request, "compile", lambda *a: seen.append(a[0]) or compile(*a))
    monkeypatch.setattr(cache, "_contents", lambda: b"this Lamina")
    return seen


def test_the_same_machine_uses_the_code_as_it_is(program, compilations):
    again = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(program))))
    assert again.at(V, 3) == 3
    assert not compilations


@pytest.mark.parametrize("differs", ["host_identity", "_contents"])
def test_another_processor_or_lamina_compiles_again(program, compilations, monkeypatch, differs):
    data = pickle.dumps(program.at)
    monkeypatch.setattr(cache, differs, lambda: b"another")
    monkeypatch.setattr(cache, "unpickled", None)
    assert pickle.loads(data)(V, 2) == 2
    assert [request.strict_order for request in compilations] == [True]


def test_a_pickle_needs_no_file_and_its_errors_pickle_too(tmp_path):
    (path := tmp_path / "p.mlir").write_text(SOURCE)
    data = pickle.dumps(lamina.compile(lamina.parse(path)).at)
    path.unlink()
    with pytest.raises(lamina.Error, match=r"p\.mlir:10:.*\n.*tensor.extract") as caught:
        pickle.loads(data)(V, 4)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_what_is_pickled_together_shares_globals_that_start_afresh(program, compilations):
    program.next()
    whole, function = pickle.loads(pickle.dumps((program, program.next)))
    assert [whole.next(), function(), copy.deepcopy(function)(), copy.copy(function)()] == [
        0,
        1,
        0,
        2,
    ]


def test_the_first_format_is_still_read():
    fields = {
        "name": "old.mlir",
        "text": SOURCE,
        "options": {"threads": 1},
        "stamp": b"old",
        "payload": b"?",
    }
    head = b"clamina.api.pickling\nrestore\n"
    assert pickle.loads(head + pickle.dumps((1, fields), 0)[:-1] + b"R.").at(V, 1) == 1


def test_a_later_format_is_refused(program, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pickling, "FORMAT", 3)
        data = pickle.dumps(program)
    with pytest.raises(lamina.Error, match="has the format 3, and this Lamina reads only up to 2"):
        pickle.loads(data)


def test_a_pickle_of_format_1_runs():
    program = pickle.loads((Path(__file__).parent / "format-1.pickle").read_bytes())
    assert program.double(np.float32([1, 2.5])).tolist() == [2, 5]
