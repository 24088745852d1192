"""Checks that IR is well formed. The first fault raises `ir.Error`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from lamina import ir
from lamina.analysis.dominance import dominator_tree, is_graph_region
from lamina.spec import (
    Isolated,
    NoTerminator,
    OpDef,
    SymbolResolver,
    SymbolTable,
    Terminator,
    UnregisteredOp,
    kinds,
)
from lamina.spec.fields import Part, RegionPart
from lamina.spec.op import BLUEPRINT_HOOKS
from lamina.spec.schema import SEGMENTS, check_attribute, check_types


class _Checks(NamedTuple):
    """What is checked of an op before and after its regions, beside its fields."""

    entering: list[Callable[[Any], None]]
    leaving: list[Callable[[Any], None]]
    uses_symbols: bool

    def for_repeats(self) -> "_Checks":
        """What is left for the later ops with the same blueprint."""
        entering, leaving = (
            [check for check in checks if check not in BLUEPRINT_HOOKS]
            for checks in (self.entering, self.leaving)
        )
        return _Checks(entering, leaving, self.uses_symbols)


def verify(root: ir.Op) -> None:
    symbols = SymbolResolver()
    #: For each open symbol table, the ops in it that refer to symbols.
    symbol_users: list[list[Any]] = [[]]
    known: dict[object, _Checks] = {}
    #: The ops being visited, with their checks and the ops in them that are still to come.
    path: list[tuple[ir.Op, _Checks, Iterator[ir.Op]]] = []
    siblings = iter([root])
    while True:
        for op in siblings:
            key: object = op.blueprint()
            if op.regions or op.successors:
                key = key, len(op.regions), len(op.successors)
            if (checks := known.get(key)) is None:
                checks = _verify_first(op)
                known[key] = checks.for_repeats()
            else:
                for check in checks.entering:
                    check(op)
            if checks.uses_symbols:
                symbol_users[-1].append(op)
            if op.regions:
                symbol_users += [[]] * isinstance(op, SymbolTable)
                path.append((op, checks, siblings))
                siblings = iter(_nested_ops(op))
                break
            for check in checks.leaving:
                check(op)
        else:
            if not path:
                return
            op, checks, siblings = path.pop()
            _verify_terminators(op)
            for check in checks.leaving:
                check(op)
            for user in symbol_users.pop() if isinstance(op, SymbolTable) else ():
                for hook in user.hooks["verify_symbols"]:
                    hook(user, partial(symbols.lookup, user))
            if isinstance(op, Isolated) or op is root:
                _verify_visibility(op)


def _verify_first(op: ir.Op) -> _Checks:
    """Makes all the checks that come before an op's regions."""
    entering: list[Callable[[Any], None]] = []
    hooks = op.hooks if isinstance(op, OpDef) else {}
    if isinstance(op, OpDef):
        try:
            verify_fields(op)
        except ir.Error as error:
            raise op.error(error.message) from None
        entering += [_verify_parent] * bool(op.parents) + [_verify_region_fields] * bool(op.regions)
        entering += hooks["verify"]
    entering += [_verify_successors] * bool(op.successors)
    for check in entering:
        check(op)
    return _Checks(entering, hooks.get("verify_regions", []), bool(hooks.get("verify_symbols")))


def _verify_parent(op: OpDef) -> None:
    if op.parents and getattr(op.parent_op, "name", None) not in op.parents:
        raise op.error(f"must be directly inside {' or '.join(op.parents)}")


def verify_fields(op: OpDef) -> None:
    schema = op.schema
    _verify_counts(op)
    for key, prop in schema.props.items():
        check_attribute(prop, op.attrs.get(key))
    known = {
        field.name: tuple([v.type for v in schema.items(op, field)]) for field in schema.values
    }
    for field in schema.values:
        check_types(field, known[field.name])
    for group in schema.same_type_groups:
        if len({type for field in group for type in known[field.name]}) > 1:
            raise ir.Error(
                f"needs one type for {' and '.join(repr(field.name) for field in group)}"
            )
    for field, constraint in schema.derived:
        actual = known[field.name]
        if actual or field.arity == "many":
            expected = schema.derive(constraint, len(actual), known, op.attrs)
            if expected != actual:
                show = ir.Show().list
                raise ir.Error(
                    f"needs '{field.name}' to be ({show(expected or ())}), not ({show(actual)})"
                )


def _verify_counts(op: OpDef) -> None:
    def fits(parts: list[Part[object]], count: int) -> bool:
        arities = [part.arity for part in parts]
        fewest = arities.count("one")
        return fewest <= count and ("many" in arities or count <= len(arities))

    for store in ("operands", "results", "regions", "successors"):
        if not fits(list(op.schema.parts(store)), count := len(getattr(op, store))):
            raise ir.Error(f"cannot have {count} {store}")
    if op.schema.has_segments:
        segments = op.attrs.get(SEGMENTS)
        if segments is None or not kinds.I32_ARRAY.accepts(segments):
            raise ir.Error(f"needs '{SEGMENTS}', a dense array of i32")
        sizes, fields = kinds.I32_ARRAY.decode(segments), op.schema.operands
        consistent = len(sizes) == len(fields) and sum(sizes) == len(op.operands)
        if not consistent or not all(
            fits([f], size) for f, size in zip(fields, sizes, strict=True)
        ):
            raise ir.Error(f"has '{SEGMENTS}' that do not fit its operands")


def _verify_region_fields(op: OpDef) -> None:
    for field in op.schema.regions:
        for region in op.schema.items(op, field):
            _verify_region_field(op, field, region)


def _verify_region_field(op: OpDef, field: RegionPart[object], region: ir.Region) -> None:
    if (
        field.blocks != "any"
        and not region.has_one_block
        and (field.blocks == "one" or region.first)
    ):
        raise op.error(f"needs {field.blocks} block in its region '{field.name}'")
    for block in region.blocks:
        if block.last is None and not isinstance(op, NoTerminator):
            raise op.error("has an empty block; each needs at least a terminator")
        if field.terminator and block.last and block.last.name != field.terminator:
            if isinstance(block.last, OpDef) and block.last.name == "func.return":
                _verify_parent(block.last)
            raise op.error(
                f"needs '{field.name}' to end with {field.terminator}, not {block.last.name}"
            )


def _verify_successors(op: ir.Op) -> None:
    if op.next is not None:
        raise op.error("has successors, so it must be the last op of its block")
    if any(block.parent is not op.block.parent for block in op.successors):
        raise op.error("branches to a block of another region")


def _needs_terminators(op: ir.Op, region: ir.Region) -> bool:
    return not (region.has_one_block and isinstance(op, (NoTerminator, UnregisteredOp)))


def _verify_terminators(op: ir.Op) -> None:
    for region in op.regions:
        for block in region.blocks if _needs_terminators(op, region) else ():
            if block.last and not isinstance(block.last, (Terminator, UnregisteredOp)):
                raise ir.Error("this block does not end with a terminator", block.last.loc)


def _nested_ops(op: ir.Op) -> list[ir.Op]:
    """The ops directly in an op's regions, once its blocks are checked."""
    nested = []
    for region in op.regions:
        if region.first and region.first.is_used:
            raise op.error("has a branch to the entry block of a region")
        for block in region.blocks:
            if block.last is None and _needs_terminators(op, region):
                raise op.error("has an empty block; each needs at least a terminator")
            nested += block.ops
    return nested


def _verify_visibility(root: ir.Op) -> None:
    """Dominance and isolation in one walk, which keeps the set of values that are in scope."""
    visible: set[ir.Value] = set()
    if not isinstance(root, Isolated):
        visible.update(root.captured_values())

    def check_region(region: ir.Region) -> None:
        if region.has_one_block:
            visible.difference_update(check_block(region.entry, is_graph_region(region)))
            return
        tree = dominator_tree(region)
        pending: list[ir.Block | list[ir.Value]] = [region.entry]
        while pending:
            item = pending.pop()
            if isinstance(item, list):
                visible.difference_update(item)
            else:
                pending.append(check_block(item, False))
                pending += reversed(tree[item])
        if unreachable := [block for block in region.blocks if block not in tree]:
            # Dominance says nothing of code that cannot run.
            everything = [value for block in region.blocks for value in _values_of(block)]
            visible.update(everything)
            for block in unreachable:
                check_block(block, True)
            visible.difference_update(everything)

    def check_block(block: ir.Block, is_graph: bool) -> list[ir.Value]:
        defined = list(block.arguments)
        visible.update(_values_of(block) if is_graph else defined)
        for op in block.ops:
            if not visible.issuperset(op.operands):
                raise _invisible_operand(root, op, next(v for v in op.operands if v not in visible))
            if op.regions and not isinstance(op, Isolated):
                for region in op.regions:
                    if region.first:
                        check_region(region)
            visible.update(results := op.results)
            defined += results
        return defined

    for region in root.regions:
        if region.first:
            check_region(region)


def _values_of(block: ir.Block) -> list[ir.Value]:
    return [*block.arguments, *(result for op in block.ops for result in op.results)]


def _invisible_operand(root: ir.Op, op: ir.Op, value: ir.Value) -> ir.Error:
    if value.op is not None and value.op.parent is None:
        return op.error(f"uses a result of a {value.op.name} that was never inserted")
    if root.defines(value):
        error = op.error(
            f"has an operand ({op.operands.index(value)}) that does not dominate this use"
        )
    else:
        error = op.error(f"uses a value from outside the enclosing {root.name}, which is isolated")
    return error.note("the value is defined here", value.loc)
