"""Mapping nests of `scf.parallel` to blocks and threads, and launching them."""

from typing import Literal

from lamina import ir
from lamina.analysis.effects import is_pure, only_reads
from lamina.dialects import affine, arith, gpu, scf
from lamina.dialects.gpu.attributes import AXES, LoopMapping
from lamina.rewrite import define_pass
from lamina.spec import constant, folded

MAPPING = "mapping"
_IDENTITY = ir.AffineMap.identity(1)


@define_pass("gpu-map-parallel-loops")
def map_loops(
    root: ir.Op,
    *,
    mapping_policy: Literal["outermost-first", "innermost-first"] = "outermost-first",
) -> None:
    """Map each outermost scf.parallel to blocks, and the ones directly in it to threads."""
    for loop in root.collect(scf.Parallel):
        holders = [op for op in loop.ancestors() if isinstance(op, scf.Parallel)]
        if MAPPING in loop.attrs:
            continue
        level = "block" if not holders else "thread" if holders == [loop.parent_op] else None
        names = [f"{level}_{axis}" for axis in AXES if level] + ["sequential"] * len(loop.step)
        names = names[: len(loop.step)][:: 1 if mapping_policy == "outermost-first" else -1]
        each = (LoopMapping.of(processor=name, map=_IDENTITY, bound=_IDENTITY) for name in names)
        ir.set_attr(loop, MAPPING, ir.ArrayAttr(tuple(each)))


def _processors(loop: scf.Parallel) -> list[str]:
    given = getattr(loop.attrs.get(MAPPING), "elements", ())
    if len(given) != len(loop.step) or not all(isinstance(x, LoopMapping) for x in given):
        raise loop.error("needs a #gpu.loop_dim_map for each of its loops")
    if loop.results or any(
        x.get(key) not in (None, _IDENTITY) for x in given for key in ("map", "bound")
    ):
        raise loop.error("can be launched only with identity maps, and without reductions")
    return [x.get("processor") for x in given]


class _Launcher:
    def __init__(self, nest: scf.Parallel) -> None:
        ones = [constant(b := ir.Builder.before(nest), 1)] * 3
        self.launch = b.insert(gpu.Launch.build(ones, ones))
        self._outside, self._sizes = ir.Builder.before(self.launch), dict[str, ir.Value]()

    def _invariant(self, value: ir.Value) -> ir.Value:
        op = value.op
        if not self.launch.defines(value):
            return value
        if op is None or op.regions or not is_pure(op):
            raise self.launch.error(
                "has a mapped loop whose bounds are not known before the launch"
            )
        mapping = {operand: self._invariant(operand) for operand in op.operands}
        return self._outside.clone(op, mapping).results[value.index]

    def _trips(self, lower: ir.Value, upper: ir.Value, step: ir.Value) -> ir.Value:
        """Emit an upper bound on a trip count. It is at least 1, as no launch size may be 0."""
        b, exprs = self._outside, upper.op.map.results if isinstance(upper.op, affine.Min) else ()
        limits = [expr.value for expr in exprs if isinstance(expr, ir.AffineConstant)]
        end = (
            constant(b, min(limits))
            if limits and self.launch.defines(upper)
            else self._invariant(upper)
        )
        length = folded(b, arith.SubI(end, self._invariant(lower)))
        count = folded(b, arith.CeilDivSI(length, self._invariant(step)))
        return folded(b, arith.MaxSI(count, constant(b, 1)))

    def place(self, b: ir.Builder, loop: scf.Parallel) -> None:
        counters = []
        for processor, (lower, upper, step) in zip(_processors(loop), loop.bounds, strict=True):
            if processor == "sequential":
                holder: ir.Op = b.insert(scf.For.build(lower, upper, step))
                counters.append(holder.regions[0].entry.arguments[0])
            elif processor in self._sizes:
                raise loop.error(f"is not the only loop that is mapped to {processor}")
            else:
                self._sizes[processor] = self._trips(lower, upper, step)
                ids = self.launch.block_ids if "block" in processor else self.launch.thread_ids
                offset = folded(b, arith.MulI(ids[AXES.index(processor[-1])], step))
                counters.append(folded(b, arith.AddI(offset, lower)))
                holder = b.insert(scf.If.build(b(arith.CmpI("slt", counters[-1], upper))))
            b = ir.Builder.before(
                ir.Builder.at_end(holder.regions[0].entry, b.loc).insert(scf.Yield())
            )
        ops = loop.body.entry.ops[:-1]
        inner = [op for op in ops if isinstance(op, scf.Parallel) and MAPPING in op.attrs]
        if any(set(_processors(x)) != {"sequential"} for x in inner):
            for op in (op for op in ops if op not in inner and not only_reads(op)):
                raise op.error("lies beside a loop over threads, so each of them would repeat it")
        ir.edit.erase(loop.reduce)
        ir.inline_block(loop.body.entry, b.block, b.anchor, counters)
        for each in inner:
            self.place(ir.Builder.before(each), each)
        ir.edit.erase(loop)

    def finish(self) -> None:
        fields = {
            x.replace("block", "grid").replace("thread", "block"): n for x, n in self._sizes.items()
        }
        self.launch.update(**fields)


@define_pass("convert-parallel-loops-to-gpu")
def launch_loops(root: ir.Op) -> None:
    """Rewrite each nest of mapped scf.parallel loops as a gpu.launch."""
    for nest in root.collect(scf.Parallel):
        if MAPPING in nest.attrs and not nest.enclosing(gpu.Launch):
            launcher = _Launcher(nest)
            end = ir.Builder.at_end(launcher.launch.body.entry, nest.loc).insert(gpu.Terminator())
            launcher.place(ir.Builder.before(end), nest)
            launcher.finish()
