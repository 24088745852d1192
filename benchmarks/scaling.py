"""How compile time grows with a vector's lanes, with its rows, and with a dynamic rank."""

import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import lamina

MAX_GROWTH = 15


def vector_program(*shape: int, is_masked: bool = False) -> str:
    vector, zeros = f"vector<{'x'.join(map(str, shape))}xf32>", ", ".join(["%c0"] * len(shape))
    buffer = f"memref<{'?x' * len(shape)}f32>" if is_masked else vector.replace("vector", "memref")
    return f"""func.func @f(%m: {buffer}, %padding: f32) {{
      %c0 = arith.constant 0 : index
      %v = vector.transfer_read %m[{zeros}], %padding : {buffer}, {vector}
      %w = arith.addf %v, %v : {vector}
      vector.transfer_write %w, %m[{zeros}] : {vector}, {buffer}
      return
    }}"""


def ranked_program(rank: int) -> str:
    type = f"tensor<{'?x' * rank}f32>"
    return f"""func.func @f(%a: {type}, %b: {type}) -> {type} {{
      %r = arith.addf %a, %b : {type}
      return %r : {type}
    }}"""


CASES: dict[str, tuple[Callable[[int], str], tuple[int, ...]]] = {
    "lanes": (vector_program, (32, 320, 3200, 32000)),
    "masked lanes": (partial(vector_program, is_masked=True), (25, 250, 2500, 25000)),
    "rows": (lambda rows: vector_program(rows, 8), (25, 250, 2500)),
    "low rank": (ranked_program, (3, 30)),
    "high rank": (ranked_program, (6, 60)),  # A NumPy array has at most 64 dimensions.
}


def seconds(text: str) -> float:
    start = time.perf_counter()
    lamina.compile(text, cache=False)
    return time.perf_counter() - start


def main() -> None:
    for name, (program, sizes) in CASES.items():
        times = [min(seconds(program(size)) for _ in range(3)) for size in sizes]
        growth = max(later / earlier for earlier, later in pairwise(times))
        cells = ", ".join(f"{size}: {each:.2f} s" for size, each in zip(sizes, times, strict=True))
        print(f"{name:13} {growth:5.1f} ({MAX_GROWTH})  {cells}")


if __name__ == "__main__":
    main()
