"""`tensor.insert` into sparse tensors, in any order and at constant cost.

Insertions go to a log that travels with the tensor through loops and branches. Any other use first
merges the log, so the tensor is valid at every moment, with or without `sparse_tensor.load`.
"""

from collections.abc import Callable, Sequence
from functools import cache

from lamina import ir
from lamina.build.code import Code, Routines
from lamina.build.terms import Term
from lamina.dialects import builtin, func, sparse_tensor, tensor
from lamina.dialects._shaped.casting import cast_to
from lamina.dialects.sparse_tensor import Encoding, encoding_of
from lamina.rewrite import replace
from lamina.spec import LoopLike, RegionExit
from lamina.transforms.memory.reasons import explained
from lamina.transforms.sparse.arrays import Array
from lamina.transforms.sparse.carriers import Expansion, expand_carriers, is_local_carrier
from lamina.transforms.sparse.conversion import collect, convert, keeps_duplicates, stored_entries
from lamina.transforms.sparse.storage import Entry, Storage, dim_coordinates, has_duplicates

_MIN_CAPACITY = 16


def expand(code: Code, op: sparse_tensor.Expand) -> list[ir.Value]:
    length = Storage.of(code, op.tensor).level_sizes[-1]
    values, filled, added = (
        Array.line(code, length, ir.element_type(t)) for t in op.result_types[:3]
    )
    buffers = zip((values.fill(), filled.fill(), added), op.result_types, strict=False)
    return [*(cast_to(code.b, buffer.value, type) for buffer, type in buffers), code.term(0).value]


def compress(code: Code, op: sparse_tensor.Compress) -> list[ir.Value]:
    values, filled, added = (Array(code, value) for value in op.operands[:3])
    result, encoding = code.variable(op.tensor), sparse_tensor.sparse_type(op.tensor)[1]
    code.require(code.term(op.count) <= added.length, "more places are counted than `added` holds")
    with code.count(0, op.count) as at:
        place = added[at]
        is_inside = place.is_index_of(values.length.min(filled.length))
        code.require(is_inside, "a place in `added` is out of range")
        at_dims = dim_coordinates(code, encoding, [*code.terms(op.lvl_coords), place])
        indices = [index.value for index in at_dims]
        result.set(code(tensor.Insert(values[place].value, result.value.value, indices)))
        values[place], filled[place] = code.zero(values.element_type), False
    return [result.value.value]


def _with_log(type: ir.Type) -> list[ir.Type]:
    """Return the types that carry a tensor with its log of insertions.

    They are the tensor, the log's length, and the log's coordinates and values, which have spare
    capacity.
    """
    assert isinstance(type, ir.TensorType)
    coordinates = ir.TensorType((ir.DYNAMIC, type.rank), ir.INDEX)
    return [type, ir.INDEX, coordinates, ir.TensorType((ir.DYNAMIC,), type.element_type)]


def _resized(code: Code, length: Term, type: ir.Type) -> ir.Value:
    return code.b(tensor.Empty([length.value], type))


def _inserted(code: Code, op: tensor.Insert, parts: Sequence[ir.Value]) -> list[ir.Value]:
    base, length, *arrays = parts
    at, indices = code.term(length), code.terms(op.indices)
    is_inside = code.all(map(Term.is_index_of, indices, Storage.of(code, base).sizes))
    code.require(is_inside, "an index of an insertion is out of range")
    coordinates, values = logs = [code.variable(array) for array in arrays]
    with code.when(at.equals(Array(code, arrays[1]).length)):
        for log, old in zip(logs, arrays, strict=True):
            larger = _resized(code, at * 2 + _MIN_CAPACITY, old.type)
            raw = [size.raw for size in Array(code, old).shape]
            log.set(code(tensor.InsertSlice.build(old, larger, [0] * len(raw), raw)))
    for dim, index in enumerate(indices):
        place = [at.value, code.term(dim).value]
        coordinates.set(code(tensor.Insert(index.value, coordinates.value.value, place)))
    values.set(code(tensor.Insert(op.scalar, values.value.value, [at.value])))
    return [base, (at + 1).value, coordinates.value.value, values.value.value]


def _merged(code: Code, parts: Sequence[ir.Value]) -> ir.Value:
    """Build the tensor that results from applying the log.

    The last insertion at a coordinate wins, unless the encoding can hold duplicates.
    """
    base, length = Storage.of(code, parts[0]), code.term(parts[1])
    coordinates, values = (Array(code, part) for part in parts[2:])

    merge, old = None if keeps_duplicates(base.encoding) else lambda _, last: last, base
    if merge and has_duplicates(base.encoding):  # Sum the duplicates that the tensor already has.
        old = convert(base, base.type.replace(encoding=Encoding.coo(base.type.rank)))

    def source(visit: Callable[[Entry], None]) -> None:
        stored_entries(old)(visit)
        with code.count(0, length) as at:
            visit(Entry([coordinates[at, dim] for dim in range(base.type.rank)], values[at]))

    most = None if old.most_entries is None else old.most_entries + length
    return collect(code, base.type, base.sizes, source, most=most, merge=merge).as_value()


def lower_insertions(function: func.Func, routines: Routines) -> None:
    inserts = [op for op in function.collect(tensor.Insert) if encoding_of(op.dest.type)]
    types = {op.dest.type for op in inserts}
    if not types:
        return
    expansion = Expansion(lambda type: _with_log(type) if type in types else None)
    ops = function.walk()
    before = set(ops)
    # Merge before a loop that inserts nothing, or each iteration might merge the same log again.
    inserting = {outer for insert in inserts for outer in insert.ancestors()}
    idle: set[ir.Op] = {op for op in ops if isinstance(op, LoopLike) and op not in inserting}
    idle |= {op for op in ops if isinstance(op, RegionExit) and op.parent_op in idle}
    carriers = [op for op in ops if is_local_carrier(op) and op not in idle]
    expand_carriers([function, *carriers], expansion)
    for insert in inserts:
        rw = expansion.at(insert)
        rw.replace_expanded(insert, _inserted(Code(rw, routines), insert, rw.expanded(insert.dest)))
    casts = [op for op in function.collect(builtin.UnrealizedConversionCast) if op not in before]
    joins = {op for op in casts if len(op.operands) > 1 and op.operand_types[0] in types}
    for op in casts:
        if len(op.results) > 1 and op.result_types[0] in types:
            (whole,), code = op.operands, Code(ir.Builder.before(op), routines)
            nothing = code.term(0)
            if whole.op is not None and whole.op in joins:
                replace(op, whole.op.operands)
            else:
                logs = [_resized(code, nothing, type) for type in op.result_types[2:]]
                replace(op, [whole, nothing.value, *logs])
    for op in casts:
        if op in joins:
            _merge_for_users(op, routines)


def _needs_only_sizes(user: ir.Op) -> bool:
    return isinstance(user, builtin.UnrealizedConversionCast) and not any(
        result.is_used and result.type is not ir.INDEX for result in user.results
    )


def _places_to_merge(join: ir.Op, users: Sequence[ir.Op]) -> dict[ir.Op, ir.Op]:
    """Map each user to the op before which the log is merged for it.

    Merges are hoisted out of loops, and shared between users where possible.
    """
    paths = {
        user: [op for op in (user, *user.ancestors()) if not op.contains(join)][::-1]
        for user in users
    }
    firsts: dict[ir.Block, ir.Op] = {}
    for user, path in paths.items():
        place = next((op for op in path if isinstance(op, LoopLike)), user)
        if place.is_before(firsts.setdefault(place.block, place)):
            firsts[place.block] = place
    return {
        user: next(
            first for op in path if (first := firsts.get(op.block)) and not op.is_before(first)
        )
        for user, path in paths.items()
    }


def _merge_for_users(join: ir.Op, routines: Routines) -> None:
    (whole,), (base, length, *_) = join.results, join.operands

    @cache
    def merged_before(place: ir.Op) -> ir.Value:
        loc = explained(place.loc, "insertions into a sparse tensor are merged here")
        code = Code(ir.Builder(place.block, place, loc), routines)
        return code.guarded(code.term(length) > 0, lambda: _merged(code, join.operands), base).value

    users = list(dict.fromkeys(use.op for use in whole.uses))
    places = _places_to_merge(join, [user for user in users if not _needs_only_sizes(user)])
    for user in users:
        merged = merged_before(places[user]) if user in places else base
        ir.edit.set_operands(user, [merged if v is whole else v for v in user.operands])
    ir.edit.erase(join)
