import random

from lamina import ir

from .mutation import TESTS, check, mutate, seeds


def test_mutated_files_read_back_or_are_refused_with_a_location():
    rng = random.Random(0)
    texts = seeds(sorted((TESTS / "dialects").glob("*.mlir")))
    mutants = (mutate(rng.choice(texts), rng, rng.choice(texts)) for _ in range(1500))
    verdicts = [check(ir.Source(text)) for text in mutants]
    assert 50 < sum(verdicts) < 1400


def test_a_file_cut_anywhere_is_refused_with_a_location():
    text = (TESTS / "dialects" / "scf.mlir").read_text()
    ends = range(text.index("{") + 1, text.rindex("}"), 7)
    assert not any(check(ir.Source(text[:end])) for end in ends)
