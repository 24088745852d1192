"""Reshapes that merge runs of dimensions, or split dimensions into such runs."""

from collections.abc import Sequence
from itertools import chain

from lamina import ir
from lamina.dialects._shaped.extents import (
    StatesSizes,
    is_size,
    product,
    ranked,
    says_as_much,
    size,
)
from lamina.spec import Folded, Index, KnowsShape, Pure, constant_of, kinds, mixed
from lamina.spec.op import once_per_blueprint

#: For each dimension of the collapsed type, the dimensions of the expanded one.
Groups = Sequence[Sequence[int]]
GROUPS = kinds.array_of(kinds.array_of(kinds.I64))


def collapsed_shape(shape: Sequence[int], groups: Groups) -> tuple[int, ...]:
    runs = ([shape[dim] for dim in group] for group in groups)
    return tuple(ir.DYNAMIC if ir.DYNAMIC in run else ir.multiply_sizes(*run) for run in runs)


def composed_groups(coarse: Groups, fine: Groups) -> Groups:
    """The groups of one reshape that does as much as two, where `coarse` groups those of `fine`."""
    return [[dim for middle in group for dim in fine[middle]] for group in coarse]


def groups_between(collapsed: Sequence[int], expanded: Sequence[int]) -> Groups | None:
    """Groups that merge one shape into another, provided both hold equally many elements."""
    if max(collapsed.count(ir.DYNAMIC), expanded.count(ir.DYNAMIC)) > 1 and len(collapsed) > 1:
        return None
    if not collapsed:
        return [] if all(extent == 1 for extent in expanded) else None
    # Static sizes claim dimensions from either end, and the one in the middle gets what is left.
    middle = collapsed.index(ir.DYNAMIC) if ir.DYNAMIC in collapsed else len(collapsed) - 1
    rest = list(range(len(expanded)))

    def claim(extent: int, end: int) -> list[int]:
        group: list[int] = []
        while rest and (not group or collapsed_shape(expanded, [group]) != (extent,)):
            group.append(rest.pop(end))
        return sorted(group)

    front = [claim(extent, 0) for extent in collapsed[:middle]]
    back = [claim(extent, -1) for extent in reversed(collapsed[middle + 1 :])]
    groups = [*front, rest, *reversed(back)]
    return groups if all(groups) and collapsed_shape(expanded, groups) == tuple(collapsed) else None


class Reassociating(Pure):
    """Has a `source`, a `reassociation` and a result, and keeps the row-major order of elements."""

    @property
    def groups(self) -> Groups:
        return GROUPS.decode(self.attrs["reassociation"])

    @property
    def expanded(self) -> ir.Value:
        """Whichever of the source and the result has more dimensions."""
        raise NotImplementedError

    @property
    def collapsed(self) -> ir.Value:
        return self.results[0] if self.expanded is self.operands[0] else self.operands[0]

    @once_per_blueprint
    def verify(self) -> None:
        expanded, collapsed, groups = ranked(self.expanded), ranked(self.collapsed), self.groups
        self.require(len(groups) == collapsed.rank, f"needs {collapsed.rank} groups of dimensions")
        if groups:
            in_order = all(groups) and list(chain(*groups)) == list(range(expanded.rank))
            self.require(in_order, f"needs groups that list the dimensions of {expanded} in order")
        else:
            self.require(expanded.element_count == 1, "needs sizes of 1 opposite a rank of 0")
        self.require(
            collapsed_shape(expanded.shape, groups) == collapsed.shape
            and expanded.element_type is collapsed.element_type,
            f"has groups that do not merge {expanded} into {collapsed}",
        )

    def _undoes(self, inner: "Reassociating") -> bool:
        """Given that the types are those that the inner op started from."""
        shape = ranked(self.results[0]).shape
        return shape.count(ir.DYNAMIC) < 2 and 0 not in shape

    def fold(self) -> Folded:
        source, type = self.operands[0], ranked(self.results[0])
        if source.type is type:
            return source
        if isinstance(elements := constant_of(source), ir.DenseAttr) and type.is_static:
            return ir.DenseAttr(type, elements.data)
        inner = source.op
        if isinstance(inner, Reassociating) and inner.operands[0].type is type:
            return inner.operands[0] if self._undoes(inner) else None
        return None


class Expanding(Reassociating, StatesSizes):
    """Also has `dynamic_output_shape` and `static_output_shape`."""

    syntax = (
        "$source $reassociation `output_shape` mixed($dynamic_output_shape, $static_output_shape) "
        "attr-dict `:` type($source) `into` type($result)"
    )

    @property
    def expanded(self) -> ir.Value:
        return self.results[0]

    @property
    def result_sizes(self) -> Sequence[Index]:
        return mixed(kinds.I64_ARRAY.decode(self.attrs["static_output_shape"]), self.operands[1:])

    def verify(self) -> None:
        static = kinds.I64_ARRAY.decode(self.attrs["static_output_shape"])
        counted = static.count(ir.DYNAMIC) == len(self.operands) - 1
        self.require(counted, "needs one operand for each dynamic size of its output shape")
        shape = ranked(self.expanded).shape
        self.require(
            len(static) == len(shape)
            and (ir.is_tensor(self.expanded.type) or says_as_much(static, shape)),
            "has an output shape that is not that of its result",
        )

    def _undoes(self, inner: Reassociating) -> bool:
        if super()._undoes(inner):
            return True
        origin, extents = inner.operands[0], self.result_sizes
        # In each group, one size follows from the others.
        return self.groups == inner.groups and all(
            sum(not is_size(extents[dim], origin, dim) for dim in group) < 2
            and not any(extents[dim] == 0 for dim in group)
            for group in self.groups
        )


class Collapsing(Reassociating, KnowsShape):
    syntax = "$source $reassociation attr-dict `:` type($source) `into` type($result)"

    @property
    def expanded(self) -> ir.Value:
        return self.operands[0]

    def result_size(self, b: ir.Builder, result: int, dim: int) -> Index:
        return product(b, (size(b, self.expanded, inner) for inner in self.groups[dim]))

    def _undoes(self, inner: Reassociating) -> bool:
        return self.groups == inner.groups or super()._undoes(inner)
