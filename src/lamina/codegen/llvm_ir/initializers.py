"""The value that a global's region computes, as one of LLVM's constant expressions."""

from collections.abc import Callable

from lamina import ir
from lamina.codegen.llvm_ir.constants import aggregate_text, member_types, type_text
from lamina.dialects import llvm
from lamina.spec import constant_int

_CASTS = (llvm.PtrToInt, llvm.IntToPtr, llvm.Bitcast, llvm.AddrSpaceCast, llvm.Trunc)
_LEAVES = (llvm.Constant, llvm.AddressOf, llvm.Undef, llvm.Poison, llvm.Zero)
_MAX_DEPTH = 100
#: The positions and values that were inserted into an aggregate, the latest first.
_Inserted = list[tuple[tuple[int, ...], ir.Value]]


class Initializer:
    """Prints a global's initializer region. `leaf` prints a constant or an address."""

    def __init__(self, leaf: Callable[[ir.Value], str]) -> None:
        self._leaf = leaf

    def typed(self, value: ir.Value, depth: int = 0) -> str:
        if depth > _MAX_DEPTH:
            raise ir.Error(f"a global's value may nest at most {_MAX_DEPTH} ops", value.loc)
        return f"{type_text(value.type)} {self._text(value, depth + 1)}"

    def _text(self, value: ir.Value, depth: int) -> str:
        op = value.op
        if isinstance(op, _LEAVES):
            return self._leaf(value)
        if isinstance(op, llvm.InsertValue | llvm.InsertElement):
            return self._assembled(value.type, [((), value)], depth)
        if isinstance(op, llvm.GEP):
            indices = (
                f"i32 {i}" if isinstance(i, int) else self.typed(i, depth) for i in op.indices
            )
            parts = type_text(op.element_type), self.typed(op.base, depth), *indices
            return f"getelementptr ({', '.join(parts)})"
        if isinstance(op, (*_CASTS, llvm.Add, llvm.Sub, llvm.XOr)):
            operands = ", ".join(self.typed(operand, depth) for operand in op.operands)
            target = f" to {type_text(value.type)}" * isinstance(op, _CASTS)
            return f"{op.name.removeprefix('llvm.')} ({operands}{target})"
        raise ir.Error("this cannot be computed before the program is loaded", value.loc)

    def _assembled(self, type: ir.Type, inserted: _Inserted, depth: int) -> str:
        """Print the aggregate that results from insertions. The last of `inserted` is its base."""
        *parts, (_, base) = inserted
        while position := _position(base.op):
            assert base.op is not None
            parts.append((position, base.op.operands[1]))
            base = base.op.operands[0]
        if not parts and base.type is type:
            return self._text(base, depth)
        if not isinstance(base.op, llvm.Undef | llvm.Poison | llvm.Zero):
            raise ir.Error("a global's members must be inserted in undef, poison or zero", base.loc)
        if not parts:
            return self._leaf(base)
        members: list[_Inserted] = [[] for _ in member_types(type)]
        for (index, *rest), part in parts:
            if index < len(members) and not (members[index] and not members[index][-1][0]):
                members[index].append((tuple(rest), part))
        texts = []
        for member, own in zip(member_types(type), members, strict=True):
            own += [] if own and not own[-1][0] else [((), base)]
            texts.append(f"{type_text(member)} {self._assembled(member, own, depth + 1)}")
        return aggregate_text(type, texts)


def _position(op: ir.Op | None) -> tuple[int, ...] | None:
    if isinstance(op, llvm.InsertElement):
        if (lane := constant_int(op.position)) is None:
            raise op.error("needs a constant position in a global's value")
        return (lane % 2**64,)
    return tuple(op.position) if isinstance(op, llvm.InsertValue) else None
