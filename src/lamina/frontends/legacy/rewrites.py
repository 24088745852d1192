"""The upgrades that run after a whole file is parsed, since they need more than one op's text."""

from collections.abc import Callable

from lamina import ir
from lamina.analysis.verifier import verify, verify_fields
from lamina.dialects import linalg, llvm, memref, scf
from lamina.dialects.memref import layouts
from lamina.frontends.legacy import linalg_ops, names
from lamina.frontends.legacy.findings import Findings
from lamina.frontends.legacy.ops import OldOp, is_valid
from lamina.spec import FunctionLike, OpDef, SymbolResolver, constant_int
from lamina.spec.schema import SEGMENTS

#: The intrinsics whose last operand is now an attribute.
_FLAGS = {
    "llvm.intr.abs": "is_int_min_poison",
    "llvm.intr.ctlz": "is_zero_poison",
    "llvm.intr.cttz": "is_zero_poison",
    "llvm.intr.memcpy": "isVolatile",
    "llvm.intr.memmove": "isVolatile",
    "llvm.intr.memset": "isVolatile",
}


def _replace(op: ir.Op, build: Callable[[ir.Builder], ir.Op]) -> None:
    b = ir.Builder.before(op)
    try:
        new = b.insert(build(b))
    except ir.Error as error:
        raise ir.Error(error.message, op.loc) from None
    values = op.counterparts(new) if isinstance(op, OldOp) else new.results
    if (types := tuple([value.type for value in values])) != op.result_types:
        raise op.error(f"needs the results ({ir.Show().list(types)})")
    for old, value in zip(op.results, values, strict=True):
        ir.replace_uses(old, value)
    ir.edit.erase(op)


def _upgrade_old_op(op: OldOp) -> None:
    verify(op)
    extra = {key: attr for key, attr in op.extra_attrs.items() if "memoized" not in key}

    def build(b: ir.Builder) -> ir.Op:
        new = op.upgraded(b)
        new.attrs = {**extra, **new.attrs}
        return new

    _replace(op, build)


def _merge_reductions(loop: scf.Parallel, findings: Findings) -> None:
    """Merge a loop's `scf.reduce` ops into one terminator.

    Each reduction used to be a separate op, anywhere in a body that ended with `scf.yield`.
    """
    if not loop.regions or not loop.regions[0].has_one_block:
        return
    body = loop.regions[0].entry
    reductions = [op for op in body.ops if isinstance(op, scf.Reduce)]
    ends_with_yield = isinstance(body.last, scf.Yield) and not body.last.operands
    if not ends_with_yield and not any(op.next for op in reductions):
        return
    findings.add("'scf.parallel' that ends with a yield", "one 'scf.reduce' there", loop.loc)
    if ends_with_yield:
        ir.edit.erase(body.terminator)
    values = [value for op in reductions for value in op.operands]
    regions = [ir.take_region(region) for op in reductions for region in op.regions]
    ir.Builder.at_end(body, loop.loc).insert(scf.Reduce(values, regions))
    for op in reductions:
        ir.edit.erase(op)


def _add_init_argument(op: linalg.Map, findings: Findings) -> None:
    if op.operands and op.regions and op.regions[0].has_one_block:
        body = op.regions[0].entry
        if len(body.arguments) == len(op.operands) - 1:
            findings.add("a 'linalg.map' body for the inputs only", "one more argument", op.loc)
            ir.add_argument(body, ir.element_type(op.operands[-1].type))


def _upgrade_fill_or_copy(op: OpDef, findings: Findings) -> None:
    if len(op.operands) != 2:
        return
    value, output = op.operands
    is_unsegmented = not any(getattr(op.attrs[SEGMENTS], "values", [1]))
    if is_unsegmented:
        findings.add(f"'{op.name}' without '{SEGMENTS}'", "'ins' and 'outs'", op.loc)
    if isinstance(op, linalg.Copy):
        if is_unsegmented:
            _replace(op, lambda _: linalg_ops.copy(value, output, dict(op.attrs)))
        return
    converts = ir.element_type(value.type) is value.type is not ir.element_type(output.type)
    if converts:
        findings.add("a fill that converts its value", "a cast before it", op.loc, is_sure=False)
    if converts or is_unsegmented:
        _replace(op, lambda b: linalg_ops.fill(b, value, output))


def _sharpen_subview(op: memref.SubView, findings: Findings) -> None:
    """Give a subview's type its static offset, and cast the result back to the stated type.

    The type of a rank-reducing subview used to be allowed to leave a known offset dynamic.
    """
    if is_valid(op):
        return
    try:
        verify_fields(op)
    except ir.Error:
        return
    source, stated = op.source_type, op.type
    box = op.static_offsets, op.static_sizes, op.static_strides
    layout = layouts.layout_of(stated)
    if layout.offset != ir.DYNAMIC or any(len(each) != source.rank for each in box):
        return
    findings.add("a subview that hides its offset", "a cast after it", op.loc, is_sure=False)
    offset = layouts.layout_of(layouts.sliced_type(source, *box)).offset
    exact = [stated.replace(layout=layout.replace(offset=offset))]
    _replace(op, lambda b: memref.Cast(b(op.create(op.operands, exact, op.attrs)), stated))


def _flag_from_operand(op: ir.Op, findings: Findings) -> None:
    key = _FLAGS[op.name]
    if key in op.attrs or not op.operands or op.operands[-1].type is not ir.I1:
        return
    if (flag := constant_int(op.operands[-1])) is not None:
        findings.add(f"a flag among the operands of '{op.name}'", f"'{key}'", op.loc)
        ir.edit.set_operands(op, op.operands[:-1])
        ir.set_attr(op, key, ir.TRUE if flag else ir.FALSE)


def _state_variadic_type(call: llvm.Call, symbols: SymbolResolver, findings: Findings) -> None:
    callee = call.attrs.get("callee")
    if "var_callee_type" in call.attrs or not isinstance(callee, ir.SymbolRefAttr):
        return
    function = symbols.lookup(call, callee)
    type = function.attrs.get("function_type") if function else None
    if isinstance(type, ir.TypeAttr) and getattr(type.value, "is_variadic", False):
        findings.add("a variadic call without its callee's type", "'vararg(...)'", call.loc)
        ir.set_attr(call, "var_callee_type", type)


def _rename_annotations(op: ir.Op, findings: Findings) -> None:
    def renamed(attrs: dict[str, ir.Attribute]) -> dict[str, ir.Attribute]:
        for old in sorted(attrs.keys() & names.ANNOTATIONS):
            attribute, new = attrs.pop(old), names.ANNOTATIONS[old]
            findings.add(f"'{old}'", f"'{new}'" if new else "no need of it", op.loc, is_sure=False)
            attrs |= {new: attribute} if new else {}
        return attrs

    attrs = renamed(dict(op.attrs))
    if isinstance(arguments := attrs.get("arg_attrs"), ir.ArrayAttr):
        attrs["arg_attrs"] = ir.ArrayAttr(
            tuple(
                ir.DictAttr.of(renamed({**each.mapping})) if isinstance(each, ir.DictAttr) else each
                for each in arguments.elements
            )
        )
    if attrs != op.attrs:
        ir.edit.set_attrs(op, attrs)


def rename_utilities(module: ir.Op, findings: Findings) -> None:
    """Rename the declarations of runner utilities. Functions with a body keep their names."""
    functions = [op for op in module.collect(FunctionLike) if op.regions]
    declared = {op.attrs.get("sym_name"): op for op in functions}
    renamed: dict[ir.Attribute, ir.Attribute] = {}
    for name, function in declared.items():
        if not isinstance(name, ir.StringAttr) or function.regions[0].first:
            continue
        new = names.new_utility_name(name.value)
        if new and ir.StringAttr(new) not in declared:
            findings.rename(f"@{name.value}", f"@{new}", function.loc)
            ir.set_attr(function, "sym_name", ir.StringAttr(new))
            renamed[ir.SymbolRefAttr(name.value)] = ir.SymbolRefAttr(new)
    for op in module.walk() if renamed else ():
        if not renamed.keys().isdisjoint(op.attrs.values()):
            ir.edit.set_attrs(op, {key: renamed.get(a, a) for key, a in op.attrs.items()})


def upgrade_ops(module: ir.Op, findings: Findings) -> None:
    """Upgrade a parsed module. It is not verified yet, so no op's fields can be trusted."""
    symbols = SymbolResolver()
    for op in module.walk_inner_first():
        _rename_annotations(op, findings)
        if isinstance(op, OldOp):
            _upgrade_old_op(op)
        elif isinstance(op, scf.Parallel):
            _merge_reductions(op, findings)
        elif isinstance(op, linalg.Map):
            _add_init_argument(op, findings)
        elif isinstance(op, linalg.Fill | linalg.Copy):
            _upgrade_fill_or_copy(op, findings)
        elif isinstance(op, memref.SubView):
            _sharpen_subview(op, findings)
        elif isinstance(op, llvm.Call):
            _state_variadic_type(op, symbols, findings)
        elif op.name in _FLAGS:
            _flag_from_operand(op, findings)
    rename_utilities(module, findings)
