"""The `gpu-async-region` pass."""

from lamina import ir
from lamina.analysis.effects import has_no_effects
from lamina.dialects import func, gpu
from lamina.rewrite import define_pass
from lamina.spec import Terminator


def _made_async(op: gpu.Queued, previous: ir.Value) -> ir.Value:
    if op.is_async:
        op.update(dependencies=[*op.dependencies, previous])
        return op.results[-1]
    new = op.rebuilt(dependencies=[*op.dependencies, previous], token=gpu.TOKEN)
    for old, result in zip(op.results, ir.Builder.before(op).insert(new).results, strict=False):
        ir.replace_uses(old, result)
    ir.edit.erase(op)
    return new.results[-1]


@define_pass("gpu-async-region", on=func.Func)
def make_async(function: func.Func) -> None:
    """Chain the gpu ops of each block by tokens, and wait only before an op that has effects."""
    for launch in function.collect(gpu.Launch):
        raise launch.error("must be outlined first, by -gpu-kernel-outlining")
    for block in [block for op in function.walk() for r in op.regions for block in r.blocks]:
        token: ir.Value | None = None
        for op in block.ops:
            b = ir.Builder.before(op)
            if isinstance(op, gpu.Wait) and not op.is_async:
                op.update(dependencies=[*op.dependencies, *filter(None, [token])])
                token = None
            elif isinstance(op, gpu.Queued):
                token = _made_async(op, token or b(gpu.Wait(token=gpu.TOKEN)))
            elif token and (isinstance(op, Terminator) or not has_no_effects(op)):
                b.insert(gpu.Wait([token]))
                token = None
