"""Vectors whose lanes are not adjacent in memory, or are not numbers of an array."""

import numpy as np
import pytest

import lamina

STRIDED = "memref<?xi32, strided<[?], offset: ?>>"


def doubling(read, write, buffer=STRIDED, shape="4"):
    row, mask = f"vector<{shape}xi32>", f"vector<{shape}xi1>"
    bounds = ", ".join("%n" for _ in shape.split("x"))
    return f"""func.func @main(%b: {buffer}, %n: index) -> i32 {{
      %one = arith.constant 1 : index
      %m = vector.create_mask {bounds} : {mask}
      %idle = arith.constant dense<100> : {row}
      %v = vector.{read} %b[%one], %m, %idle : {buffer}, {mask}, {row} into {row}
      %w = arith.addi %v, %v : {row}
      vector.{write} %b[%one], %m, %w : {buffer}, {mask}, {row}
      %last = vector.extract %v[{bounds}] : i32 from {row}
      return %last : i32
    }}"""


@pytest.mark.parametrize("sanitize", [False, True])
def test_masked_accesses_follow_the_last_stride(sanitize):
    numbers = np.arange(8, dtype=np.int32)
    main = lamina.compile(doubling("maskedload", "maskedstore"), sanitize=sanitize).main
    assert main(numbers[::2], 3) == 100
    assert numbers.tolist() == [0, 1, 4, 3, 8, 5, 12, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (doubling("expandload", "maskedstore"), ":5:.*last stride is 1"),
        (doubling("maskedload", "compressstore"), ":7:.*last stride is 1"),
        (doubling("maskedload", "maskedstore", "memref<?xi32>", "2x2x4"), ":5:.*more dimensions"),
    ],
)
def test_accesses_that_have_no_rows_are_refused(text, message):
    with pytest.raises(lamina.Error, match=message):
        lamina.compile(text)


@pytest.mark.parametrize("type", ["memref<2xvector<4xf32>>", "memref<2xmemref<4xf32>>"])
def test_an_array_cannot_stand_for_a_buffer_of_larger_elements(type):
    main = lamina.compile(f"func.func @main(%b: {type}) {{ return }}").main
    with pytest.raises(lamina.Error, match="the elements of an array are numbers"):
        main(np.zeros(2, np.float32))
