"""Each op gives the same compiled as interpreted."""

import random
import re

import pytest

from backends import scalar_cases, shaped_cases
from backends.differential import disagreements
from lamina.spec import registry


@pytest.fixture
def check(capfd):
    def check(cases, symbols="", **options):
        found = disagreements(cases, lambda: capfd.readouterr().out, symbols, **options)
        assert not found, "\n\n".join(found[:3])

    return check


def some_case(rng, cls, signatures, setting=None):
    cases = (
        scalar_cases.case(rng, cls, s, setting) for s in rng.sample(signatures, len(signatures))
    )
    return next(filter(None, cases))


@pytest.mark.parametrize("dialect", ["arith", "math", "index", "complex"])
def test_scalar_ops(check, dialect):
    rng, small = random.Random(1), set(scalar_cases.SMALL_FLOATS)
    cases = [
        some_case(
            rng,
            cls,
            [s for s in scalar_cases.signatures(cls) if small.isdisjoint(s[0] + s[1])],
            setting,
        )
        for cls in scalar_cases.scalar_ops()
        if cls.name.startswith(dialect)
        for setting in scalar_cases.settings(cls)
    ]
    check(cases, optimize=False, level=0)


def test_small_floats(check):
    rng, cases = random.Random(2), []
    for type in scalar_cases.SMALL_FLOATS:
        for name in (
            "arith.truncf",
            rng.choice(["arith.mulf", "arith.cmpf", "math.isnormal", "math.exp"]),
        ):
            cls = registry.op_class(name)
            signatures = [s for s in scalar_cases.signatures(cls) if type in s[0] + s[1]]
            cases.append(some_case(rng, cls, signatures))
    check(cases, optimize=False, level=0)


@pytest.mark.parametrize(
    ("seed", "options"), [(3, {"level": 2}), (4, {"optimize": False, "sanitize": True, "level": 0})]
)
def test_shaped_ops(check, seed, options):
    rng = random.Random(seed)
    cases = [shaped_cases.case(rng, family) for family in shaped_cases.FAMILIES]
    check(cases, shaped_cases.SYMBOLS, **options)


def test_each_shaped_op_has_a_case():
    rng = random.Random(5)
    text = " ".join(shaped_cases.case(rng, family)[0] for family in shaped_cases.FAMILIES * 5)
    used = {*re.findall(r"[\w.]+", text + shaped_cases.SYMBOLS), "vector.yield"}
    assert registry.load_dialect("vector")
    assert registry.load_dialect("memref")
    names = {name for name in registry.loaded_ops() if name.startswith(("vector.", "memref."))}
    assert names - used == set()
