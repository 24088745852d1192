"""Lowers structured ops on buffers, and copies between layouts, to nests of scalar loops."""

from collections.abc import Callable
from itertools import groupby

from lamina import ir
from lamina.build.loops import Values, for_each_index
from lamina.dialects import affine, linalg, memref, scf
from lamina.dialects.affine.base import Application, is_valid_symbol
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, define_pass, replace
from lamina.spec import as_value, constant
from lamina.transforms.linalg.decomposition import AGGREGATES

#: Emits the body for one point of the iteration space, given the induction variables.
Visit = Callable[[ir.Builder, Values], object]
#: Emits an op's loop nest, and calls the `Visit` in its innermost loop.
Nest = Callable[[ir.Builder, linalg.Structured, Visit], None]


def _sequential_nest(b: ir.Builder, op: linalg.Structured, visit: Visit) -> None:
    for_each_index(b, op.loop_sizes(b), visit)


def _inside(b: ir.Builder, loop: ir.Op, terminator: ir.Op) -> ir.Builder:
    body = b.insert(loop).regions[0].entry
    return ir.Builder.before(ir.Builder.at_end(body, b.loc).insert(terminator))


def _parallel_nest(b: ir.Builder, op: linalg.Structured, visit: Visit) -> None:
    sizes, counters = [as_value(b, size) for size in op.loop_sizes(b)], list[ir.Value]()
    zero, one = constant(b, 0), constant(b, 1)
    for kind, run in groupby(range(len(sizes)), op.iterator_types.__getitem__):
        ends = [sizes[loop] for loop in run]
        if kind == "parallel":
            loop = scf.Parallel.build([zero] * len(ends), ends, [one] * len(ends))
            b = _inside(b, loop, scf.Reduce())
            counters += b.block.arguments
        for end in ends if kind != "parallel" else ():
            b = _inside(b, scf.For.build(zero, end, one), scf.Yield())
            counters += b.block.arguments
    visit(b, counters)


def _affine_nest(b: ir.Builder, op: linalg.Structured, visit: Visit) -> None:
    sizes, counters = op.loop_sizes(b), list[ir.Value]()
    for size in sizes:
        if isinstance(size, int):
            end = Application.of_constant(size)
        elif is_valid_symbol(size):
            end = Application(ir.AffineMap.of(0, [ir.AffineSymbol(0)], 1), (size,))
        else:
            raise ir.Refusal("the size of a loop is not an affine symbol")
        b = _inside(b, affine.For.build(Application.of_constant(0), end), affine.Yield())
        counters += b.block.arguments
    visit(b, counters)


def _structured(nest: Nest, op: linalg.Structured, rw: Rewriter) -> Outcome:
    body, maps = op.body.entry, op.indexing_maps

    def point(b: ir.Builder, loops: Values) -> None:
        def access(operand: int, *stored: ir.Value) -> ir.Op:
            buffer, map = op.operands[operand], maps[operand]
            if nest is _affine_nest:
                return (affine.Store if stored else affine.Load)(*stored, buffer, loops, map)
            at = [as_value(b, index) for index in affine.apply_map(b, map, loops)]
            return (memref.Store if stored else memref.Load)(*stored, buffer, at)

        for query in op.collect(linalg.Index):
            if query.enclosing(linalg.Structured) is op:
                replace(query, loops[query.dim])
        for argument, operand in zip(body.arguments, op.operands, strict=True):
            if argument.is_used:
                is_buffer = ir.is_memref(operand.type)
                ir.replace_uses(argument, b(access(argument.index)) if is_buffer else operand)
        for inner in body.ops[:-1]:
            ir.edit.move(inner, b.block, b.anchor)
        for index, value in zip(op.destination_span, body.terminator.operands, strict=True):
            b.insert(access(index, value))

    nest(rw, op, point)
    return []


def _is_on_buffers(op: ir.Op) -> bool:
    is_loop_nest = isinstance(op, (linalg.Structured, linalg.Softmax))
    return is_loop_nest and not any(map(ir.is_tensor, op.operand_types))


def _to_loops(root: ir.Op, nest: Nest) -> None:
    rules = RuleSet(AGGREGATES)
    rules.add(linalg.Structured)(lambda op, rw: _structured(nest, op, rw))
    convert(root, rules, is_illegal=_is_on_buffers)


@define_pass("convert-linalg-to-loops")
def convert_linalg_to_loops(root: ir.Op) -> None:
    """Rewrite each linalg op on buffers as scf.for loops."""
    _to_loops(root, _sequential_nest)


@define_pass("convert-linalg-to-parallel-loops")
def convert_linalg_to_parallel_loops(root: ir.Op) -> None:
    """Rewrite each linalg op on buffers as scf.parallel loops, with scf.for for reductions."""
    _to_loops(root, _parallel_nest)


@define_pass("convert-linalg-to-affine-loops")
def convert_linalg_to_affine_loops(root: ir.Op) -> None:
    """Rewrite each linalg op on buffers as affine.for loops, with affine loads and stores."""
    _to_loops(root, _affine_nest)


@define_pass("convert-strided-copies-to-loops")
def convert_strided_copies(root: ir.Op) -> None:
    """Rewrite each memref.copy that is not one block of memory as loops, not as a call."""
    for op in root.collect(memref.Copy):
        types = [type for type in op.operand_types if isinstance(type, ir.MemRefType)]
        if len(types) == 2 and not all(type.is_contiguous for type in types):
            _copy_elements(op)


def _copy_elements(op: memref.Copy) -> None:
    def copy(b: ir.Builder, at: Values) -> None:
        b.insert(memref.Store(b(memref.Load(op.source, at)), op.target, at))

    b = ir.Builder.before(op)
    for_each_index(b, memref.sizes(b, op.source), copy)
    ir.edit.erase(op)
