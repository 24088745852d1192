"""The passes that prepare functions for C and for LLVM IR."""

from lamina import ir
from lamina.dialects import func, llvm
from lamina.rewrite import define_pass
from lamina.spec import Branch
from lamina.targets.abi import C_INTERFACE


@define_pass("llvm-request-c-wrappers", on=func.Func)
def request_c_wrappers(function: func.Func) -> None:
    """Mark each function so that `convert-func-to-llvm` gives it a C interface."""
    ir.set_attr(function, C_INTERFACE, ir.UNIT)


@define_pass("llvm-legalize-for-export", on=llvm.Func)
def legalize_for_export(function: llvm.Func) -> None:
    """Split each repeated edge that passes values, since a phi has one value per predecessor."""
    for op in list(function.collect(Branch)):
        seen = set[ir.Block]()
        for number, target in enumerate(op.successors):
            if target in seen and target.arguments:
                relay = ir.Block(target.argument_types)
                ir.edit.place_block(relay, target.region)
                ir.Builder.at_end(relay, op.loc).insert(llvm.Br(target, relay.arguments))
                op.set_successor(number, relay, op.flow(number).sources)
            seen.add(target)
