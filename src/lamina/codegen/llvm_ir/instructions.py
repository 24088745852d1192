"""The LLVM instruction for each op of the llvm dialect."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Protocol

from lamina import ir
from lamina.build.loops import FINAL_LOOP
from lamina.codegen.llvm_ir.constants import constant_text, quoted, type_text
from lamina.dialects import llvm
from lamina.lowering.llvm.types import least_layout
from lamina.spec import Prop


class Names(Protocol):
    access_tag: str
    symbol: Callable[[str], str]

    def value(self, value: ir.Value) -> str: ...
    def typed(self, *values: ir.Value) -> str: ...
    def target(self, op: ir.Op, index: int) -> str: ...


_SWITCHES = {
    "isExact": "exact",
    "isDisjoint": "disjoint",
    "nonNeg": "nneg",
    "weak": "weak",
    "volatile_": "volatile",
}
_OPCODES: dict[object, str] = {}


def _opcode(op: ir.Op, name: str | None = None) -> str:
    """Return an op's opcode, followed by its flags."""
    key = type(op), name, *op.attrs.items()
    if key not in _OPCODES:
        words = [name or op.name.removeprefix("llvm.")]
        for flags in ("overflow", "fastmath") if op.attrs else ():
            words += sorted(getattr(op, flags, ()))
        words += (word for switch, word in _SWITCHES.items() if switch in op.attrs)
        _OPCODES[key] = " ".join(words)
    return _OPCODES[key]


def instruction(op: ir.Op, n: Names) -> str | None:
    """Return an op's instruction without its result's name, or None if it is not an instruction."""
    match op:
        case llvm.Binary():
            return f"{_opcode(op)} {n.typed(op.operands[0])}, {n.value(op.operands[1])}"
        case llvm.ICmp() | llvm.FCmp():
            return f"{_opcode(op)} {op.predicate.lstrip('_')} {n.typed(op.lhs)}, {n.value(op.rhs)}"
        case llvm.Cast():
            return f"{_opcode(op)} {n.typed(op.value)} to {type_text(op.result.type)}"
        case (
            llvm.FNeg()
            | llvm.Select()
            | llvm.Freeze()
            | llvm.ExtractElement()
            | llvm.InsertElement()
        ):
            return f"{_opcode(op)} {n.typed(*op.operands)}"
        case llvm.ExtractValue() | llvm.InsertValue():
            return f"{_opcode(op)} {n.typed(*op.operands)}, {', '.join(map(str, op.position))}"
        case llvm.ShuffleVector():
            lanes = ", ".join(f"i32 {'poison' if lane < 0 else lane}" for lane in op.mask)
            mask = f"<{lanes}>" if any(op.mask) else "zeroinitializer"
            type = type_text(ir.with_element_type(op.result.type, ir.I32))
            return f"shufflevector {n.typed(*op.operands)}, {type} {mask}"
        case llvm.GEP():
            indices = "".join(
                f", i32 {i}" if isinstance(i, int) else f", {n.typed(i)}" for i in op.indices
            )
            head = " ".join(["getelementptr", *op.flag_names, type_text(op.element_type)])
            return f"{head}, {n.typed(op.base)}{indices}"
        case llvm.Alloca():
            alignment = op.alignment or least_layout(op.element_type).alignment
            return f"alloca {type_text(op.element_type)}, {n.typed(op.count)}, align {alignment}"
        case llvm.MemoryAccess():
            return _memory_access(op, n)
        case llvm.Fence():
            return f"fence{_scope(op)} {op.ordering}"
        case llvm.Call():
            callee = (
                n.value(op.target) if isinstance(op.target, ir.Value) else n.symbol(op.target.root)
            )
            type = type_text(op.variadic_type) if op.variadic_type else _returned(op)
            head = f"{op.tail} " * (op.tail != "none") + f"{_opcode(op)} {op.convention} {type}"
            return f"{head} {callee}({n.typed(*op.call_arguments)})"
        case llvm.Intrinsic():
            return _intrinsic(op, n)
        case llvm.CallIntrinsic():
            callee = f"@{quoted(op.intrin)}"
            return f"{_opcode(op, 'call')} {_returned(op)} {callee}({n.typed(*op.arguments)})"
        case llvm.InlineAsm():
            return _assembly(op, n)
        case llvm.VaArg():
            return f"va_arg {n.typed(op.arguments)}, {type_text(op.result.type)}"
    return _terminator(op, n)


def _scope(op: llvm.MemoryAccess | llvm.Fence) -> str:
    return f" syncscope({quoted(op.syncscope)})" if op.syncscope else ""


def _memory_access(op: llvm.MemoryAccess, n: Names) -> str:
    alignment = f", align {op.alignment}" if op.alignment else ""
    if isinstance(op, llvm.AtomicRMW):
        head = f"{_opcode(op)} {op.kind.lstrip('_')}"
        return f"{head} {n.typed(*op.operands)}{_scope(op)} {op.ordering}{alignment}"
    if isinstance(op, llvm.CmpXchg):
        orderings = f"{op.success_ordering} {op.failure_ordering}"
        return f"{_opcode(op)} {n.typed(*op.operands)}{_scope(op)} {orderings}{alignment}"
    assert isinstance(op, llvm.Load | llvm.Store)
    name, is_atomic = op.name.removeprefix("llvm."), op.ordering != "not_atomic"
    loaded = "".join(f" {type_text(type)}," for type in op.result_types)
    ordering = f"{_scope(op)} {op.ordering}" * is_atomic
    metadata = ", !nontemporal !{i32 1}" * op.nontemporal + f", {n.access_tag}" * bool(n.access_tag)
    head = _opcode(op, name + " atomic" * is_atomic)
    return f"{head}{loaded} {n.typed(*op.operands)}{ordering}{alignment}{metadata}"


def _intrinsic(op: llvm.Intrinsic, n: Names) -> str:
    """Print a call of an intrinsic. LLVM declares it, and mangles its name from the types."""
    arguments = [n.typed(value) for value in op.operands]
    if alignment := getattr(op, "alignment", None):
        address = op.operands[at := op.span("address").start]
        arguments[at] = f"{type_text(address.type)} align {alignment} {n.value(address)}"
        if op.results and len(arguments) == 2:
            arguments.append(f"{type_text(op.results[0].type)} poison")
    first = len(arguments) if op.immediates_at is None else op.immediates_at
    for position, field in enumerate(op.immediates, first):
        prop = op.schema.fields[field]
        number = op.attrs[prop.key] if isinstance(prop, Prop) else None
        assert isinstance(number, ir.IntegerAttr)
        arguments.insert(position, f"{number.type} {constant_text(number, number.type)}")
    return f"{_opcode(op, 'call')} {_returned(op)} @{op.callee}({', '.join(arguments)})"


def _returned(op: ir.Op) -> str:
    return type_text((*op.result_types, llvm.VOID)[0])


def _assembly(op: llvm.InlineAsm, n: Names) -> str:
    flags = "sideeffect " * op.has_side_effects + "alignstack " * op.is_align_stack
    flags += "inteldialect " * (op.asm_dialect == "intel")
    pairs = zip_longest(op.arguments, (op.operand_attrs or ())[: len(op.arguments)])
    arguments = ", ".join(f"{parameter(x.type, attrs)} {n.value(x)}" for x, attrs in pairs)
    texts = f"{quoted(op.asm_string)}, {quoted(op.constraints)}"
    return f"call {_returned(op)} asm {flags}{texts}({arguments})"


def parameter(type: ir.Type, attrs: ir.DictAttr | None) -> str:
    """Return a parameter's type, with the attributes that affect how it is passed."""
    words = [type_text(type)]
    for key, value in attrs.mapping.items() if attrs else ():
        name = key.removeprefix("llvm.")
        if name in ("signext", "zeroext", "inreg", "noalias"):
            words.append(name)
        elif name in ("byval", "sret", "elementtype") and isinstance(value, ir.TypeAttr):
            words.append(f"{name}({type_text(value.value)})")
    return " ".join(words)


def _terminator(op: ir.Op, n: Names) -> str | None:
    match op:
        case llvm.Br():
            return f"br {n.target(op, 0)}" + ", !llvm.loop !0" * (FINAL_LOOP in op.attrs)
        case llvm.CondBr():
            return f"br {n.typed(op.condition)}, {n.target(op, 0)}, {n.target(op, 1)}"
        case llvm.Switch():
            # LLVM rejects duplicate cases, so only the first, which is the one taken, is kept.
            firsts = {number: index for index, (number, _) in reversed([*enumerate(op.cases, 1)])}
            cases = (
                f"{op.flag.type} {number}, {n.target(op, index)}"
                for number, index in firsts.items()
            )
            return f"switch {n.typed(op.flag)}, {n.target(op, 0)} [{' '.join(cases)}]"
        case llvm.Return():
            return f"ret {n.typed(*op.operands) or 'void'}"
    return "unreachable" if isinstance(op, llvm.Unreachable) else None
