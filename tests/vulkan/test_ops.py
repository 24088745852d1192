"""Each op gives the same in a shader as interpreted."""

import random
import re

import pytest
from backends import scalar_cases, shaped_cases
from backends.differential import agree, program_of
from vulkan.devices import require_vulkan

from lamina import ir
from lamina.api.module import load
from lamina.build.loops import for_each_index
from lamina.dialects import arith, func, gpu, memref, vector
from lamina.driver.compilation import build
from lamina.driver.options import Options
from lamina.interpreter import interpret
from lamina.rewrite import replace
from lamina.spec import constant
from lamina.targets.host import host_machine

_WORD = re.compile(r"#|-?(?:nan|inf|\d[\d.]*(?:e[-+]\d+)?)")
_WIDE = ir.IntegerType(100)


def _print_number(b, value):
    is_float = isinstance(value.type, ir.FloatType)
    format = "%g" if is_float else "%llu" if value.type is ir.INDEX else "%lld"
    b.insert(gpu.Printf(format=format + "\n", arguments=[value]))


def _as_printf(op):
    b = ir.Builder.before(op)
    if op.source is None:
        b.insert(gpu.Printf(format=op.string, arguments=[]))
    elif isinstance(type := op.source.type, ir.VectorType):
        line = b(vector.ShapeCast(op.source, type.with_shape([type.element_count])))
        for_each_index(
            b, line.type.shape, lambda b, at: _print_number(b, b(vector.Extract.build(line, at)))
        )
    else:
        _print_number(b, op.source)
    ir.edit.erase(op)


def _in_kernels(text):
    """The body of each case becomes a launch of one thread."""
    module = load(text)
    for function in module.collect(func.Func):
        if function.sym_name.startswith("case"):
            *ops, exit = function.body.entry.ops
            b = ir.Builder.before(exit)
            ones = [constant(b, 1)] * 3
            body = b.insert(gpu.Launch.build(ones, ones)).body.entry
            for op in ops:
                ir.edit.move(op, body)
            ir.Builder.at_end(body).insert(gpu.Terminator())
    for op in module.walk():
        if isinstance(op, vector.Print):
            _as_printf(op)
        elif isinstance(op, memref.Dealloc):
            ir.edit.erase(op)
        elif isinstance(op, memref.Alloc):
            replace(op, memref.Alloca.create(op.operands, op.result_types, op.attrs))
    return module


def disagreements(cases, read_output, symbols=""):
    text, printed = program_of([body for body, _ in cases], symbols), []
    interpret(load(text), "main", write=printed.append)
    build(
        _in_kernels(text),
        Options(host_machine(), optimize=False, level=0, checks=False, gpu="vulkan"),
    ).main()
    outputs = (" ".join(_WORD.findall(x)).split("#")[1:] for x in (read_output(), "".join(printed)))
    return [
        f"{body}\nshader      {found}\ninterpreted {expected}"
        for (body, tolerance), found, expected in zip(cases, *outputs, strict=True)
        if not agree(found, expected, tolerance)
    ]


def scalar_case(rng, cls, setting):
    signatures = [s for s in scalar_cases.signatures(cls) if _WIDE not in s[0] + s[1]]
    if rng.random() < 0.8:
        signatures = [
            s for s in signatures if set(scalar_cases.SMALL_FLOATS).isdisjoint(s[0] + s[1])
        ]
    cases = (
        scalar_cases.case(rng, cls, s, setting) for s in rng.sample(signatures, len(signatures))
    )
    return next(filter(None, cases), None)


def scalar_settings():
    return [
        (cls, setting)
        for cls in scalar_cases.scalar_ops()
        for setting in scalar_cases.settings(cls)
        if cls not in (arith.TruncF, arith.ScalingTruncF) or setting == "to_nearest_even"
    ]


@pytest.fixture
def check(capfd):
    require_vulkan()

    def check(cases, symbols=""):
        found = disagreements(cases, lambda: capfd.readouterr().out, symbols)
        assert not found, "\n\n".join(found[:3])

    return check


def test_scalar_ops(check):
    rng = random.Random(1)
    check(
        list(filter(None, (scalar_case(rng, *each) for each in rng.sample(scalar_settings(), 14))))
    )


def test_shaped_ops(check):
    rng, for_the_host = random.Random(1), {"unranked", "layouts", "dmas", "storage", "gaps"}
    families = [each for each in shaped_cases.FAMILIES if each.__name__ not in for_the_host]
    check([shaped_cases.case(rng, family) for family in families], shaped_cases.SYMBOLS)
