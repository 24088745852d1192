"""Outlining loop nests into functions, so that identical nests are compiled only once."""

from collections.abc import Iterator, Sequence

from lamina import ir
from lamina.analysis.effects import is_pure
from lamina.analysis.structure import structure
from lamina.dialects import cf, func, linalg
from lamina.dialects.arith.integer import Division
from lamina.dialects.llvm.attributes import may_stream
from lamina.rewrite import define_pass
from lamina.spec import ConstantLike, FunctionLike, LoopLike, SymbolResolver, SymbolTable

#: A nest with fewer ops than this compiles about as fast as a call. Each loop counts as several
#: ops.
_MIN_OPS, _OPS_OF_A_LOOP = 24, 6


def _is_constant(value: ir.Value) -> bool:
    """Whether a value is a constant, or a vector op on constants, such as a mask or a broadcast.

    A buffer that a vector op derives does not count, so that equal kernels still compare equal.
    """
    op = value.op
    return isinstance(op, ConstantLike) or (
        op is not None
        and op.dialect == "vector"
        and not op.regions
        and not ir.is_memref(value.type)
        and all(isinstance(operand.op, ConstantLike) for operand in op.operands)
        and is_pure(op)
    )


class Captures:
    """The outside values that an op uses, split into constants to clone and arguments to pass."""

    def __init__(self, op: ir.Op) -> None:
        values = dict.fromkeys([*op.operands, *op.captured_values()])
        self._op = op
        self._constants = [value for value in values if _is_constant(value)]
        self.passed = [value for value in values if not _is_constant(value)]

    def move(self, b: ir.Builder, arguments: Sequence[ir.Value]) -> None:
        """Move the op to `b` in another function, where `arguments` replace the passed values."""
        mapping = dict(zip(self.passed, arguments, strict=True))
        for constant in self._constants:
            assert constant.op is not None
            for value in (*constant.op.operands, constant):
                if value not in mapping and value.op is not None:
                    b.clone(value.op, mapping)
        ir.edit.move(self._op, b.block, b.anchor)
        for op in self._op.walk():
            if not mapping.keys().isdisjoint(op.operands):
                ir.edit.set_operands(op, [mapping.get(value, value) for value in op.operands])


def _sites(op: ir.Op) -> object:
    """Return the locations of the ops that may fail, since each must report its own line."""
    return tuple([str(inner.loc) for inner in op.walk() if _may_fail(inner)])


def _may_fail(op: ir.Op) -> bool:
    return isinstance(op, cf.Assert) or (isinstance(op, Division) and not op.is_speculatable())


def _constant_key(value: ir.Value) -> object:
    op = value.op
    assert op is not None
    operands = tuple(map(_constant_key, op.operands))
    return type(op), value.index, value.type, frozenset(op.attrs.items()), operands


def nest_key(op: ir.Op) -> object:
    """Return a key that is equal for ops that compute the same function of their captures."""
    steps, outside = structure(block for region in op.regions for block in region.blocks)
    numbers: dict[ir.Value, object] = {}
    for value in (used := (*op.operands, *outside)):
        if value not in numbers:
            is_constant = _is_constant(value)
            numbers[value] = _constant_key(value) if is_constant else (len(numbers), value.type)
    head = type(op), frozenset(op.attrs.items()), op.result_types
    blocks = tuple([len(region.blocks) for region in op.regions])
    return head, blocks, steps, tuple([numbers[value] for value in used]), _sites(op)


def _outermost_nests(function: FunctionLike) -> Iterator[ir.Op]:
    pending: list[ir.Op] = [function]
    while pending:
        if isinstance(op := pending.pop(), LoopLike | linalg.Structured):
            yield op
        else:
            blocks = (block for region in op.regions for block in region.blocks)
            pending += [inner for block in blocks for inner in block.ops if inner.regions][::-1]


def _is_kernel(nest: ir.Op) -> bool:
    """Whether a nest is large enough to outline, and safe to outline.

    It may not return a buffer, which could be on the new function's stack. Nor may it contain async
    ops, since tasks do their own reference counting.
    """
    ops = nest.walk()
    loops = sum(
        len(op.static_loop_sizes) if isinstance(op, linalg.Structured) else isinstance(op, LoopLike)
        for op in ops
    )
    return (
        len(ops) + loops * _OPS_OF_A_LOOP >= _MIN_OPS
        and not any(ir.is_memref(type) or ir.is_tensor(type) for type in nest.result_types)
        and not any(op.dialect in ("async", "llvm") for op in ops)
    )


def _outline(nests: Sequence[ir.Op], module: SymbolTable, symbols: SymbolResolver) -> None:
    model, name = nests[0], symbols.fresh_name(module, "kernel")
    # One nest's result may be an argument of the next, so find captures after earlier replacements.
    for nest in nests:
        call = func.Call(name, Captures(nest).passed, nest.result_types)
        ir.Builder.before(nest).insert(call)
        for old, new in zip(nest.results, call.results, strict=True):
            ir.replace_uses(old, new)
        if nest is not model:
            ir.edit.erase(nest)
    captures = Captures(model)
    inputs = [value.type for value in captures.passed]
    function = func.Func.build(name, inputs, model.result_types, "private")
    function.loc = model.loc
    symbols.define(module, function).update(no_inline=True)
    b = ir.Builder.at_end(function.body.entry, model.loc)
    captures.move(b, function.arguments)
    b.insert(func.Return(model.results))


@define_pass("outline-repeated-kernels")
def outline_repeated_kernels(root: ir.Op) -> None:
    """Move each large loop nest on buffers that occurs more than once into one function."""
    symbols = SymbolResolver()
    for module in list(root.collect(SymbolTable)):
        groups: dict[object, list[ir.Op]] = {}
        functions = (op for op in module.regions[0].entry.ops if isinstance(op, func.Func))
        functions = (f for f in functions if not may_stream(f))
        nests = [nest for f in functions for nest in _outermost_nests(f) if _is_kernel(nest)]
        for nest in nests if len(nests) > 1 else ():
            groups.setdefault(nest_key(nest), []).append(nest)
        for group in groups.values():
            if len(group) > 1:
                _outline(group, module, symbols)
