import random

import lamina
from lamina import ir
from lamina.text import decode_source

from .mutation import TESTS, bytecode_seeds, check, damage, mutate, seeds


def test_mutated_files_read_back_or_are_refused_with_a_location():
    rng = random.Random(0)
    texts = seeds(sorted((TESTS / "dialects").glob("*.mlir")))
    mutants = (mutate(rng.choice(texts), rng, rng.choice(texts)) for _ in range(1500))
    verdicts = [check(ir.Source(text)) for text in mutants]
    assert 50 < sum(verdicts) < 1400


def test_damaged_bytecode_reads_back_or_is_refused_with_its_name():
    rng = random.Random(0)
    files = bytecode_seeds(seeds(sorted((TESTS / "dialects").glob("*.mlir")))[::4])
    verdicts = [check(decode_source(damage(rng.choice(files), rng), "x")) for _ in range(3000)]
    assert 50 < sum(verdicts) < 2500


def test_a_file_cut_anywhere_is_refused_with_a_location():
    text = (TESTS / "dialects" / "scf.mlir").read_text()
    ends = range(text.index("{") + 1, text.rindex("}"), 7)
    assert not any(check(ir.Source(text[:end])) for end in ends)


def test_a_product_of_tensors_of_vectors():
    type = "tensor<2x2xvector<2xf32>>"
    program = lamina.compile(f"""func.func @f(%v: f32) -> f32 {{
      %x = vector.broadcast %v : f32 to vector<2xf32>
      %c0 = arith.constant 0 : index
      %a = tensor.from_elements %x, %x, %x, %x : {type}
      %r = linalg.generic {{
        indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
        iterator_types = ["parallel", "parallel", "reduction"]
      }} ins(%a, %a : {type}, {type}) outs(%a : {type}) {{
      ^body(%p: vector<2xf32>, %q: vector<2xf32>, %sum: vector<2xf32>):
        %m = arith.mulf %p, %q : vector<2xf32>
        %s = arith.addf %sum, %m : vector<2xf32>
        linalg.yield %s : vector<2xf32>
      }} -> {type}
      %e = tensor.extract %r[%c0, %c0] : {type}
      %y = vector.extract %e[1] : f32 from vector<2xf32>
      return %y : f32
    }}""")
    assert program.f(3.0) == 21
