"""The steps that prepare a program with gpu ops for any back end."""

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.build.terms import Term
from lamina.dialects import gpu, llvm, memref
from lamina.lowering.instrument.hazards import guard_divisions
from lamina.lowering.llvm.symbols import call_external, call_variadic, string_constant
from lamina.rewrite import parse_pipeline, run_pipeline
from lamina.rewrite.casts import cast
from lamina.spec import SymbolResolver, SymbolTable
from lamina.text import parse_module, print_op
from lamina.transforms.gpu import kernels
from lamina.transforms.gpu.outlining import outline_kernels, share_globals, sink_constants

#: An attribute of a module that was lowered or compiled for one target. It holds the module's
#: original text, which any back end can take.
_SOURCE = "lamina.source"
_TO_LOOPS = (
    "convert-linalg-to-loops, convert-strided-copies-to-loops, fix-vector-scale,"
    " convert-vector-to-scf, lower-affine"
)
_TIMES = (
    "Compute shader execution time: %.3fus\n"
    "Command buffer submit time: %.3fus\n"
    "Wait idle time: %.3fus\n"
)
_IN_KERNELS = gpu.Coordinate, gpu.SubgroupQuery, gpu.Collective, gpu.DynamicSharedMemory, gpu.Printf


def source_of(module: gpu.Module) -> dict[str, ir.Attribute]:
    """Return the attribute that lets `outline` restore the module to its current state."""
    kernels.keep_origins(module)
    return {_SOURCE: module.attrs.get(_SOURCE) or ir.StringAttr(print_op(module, inline=True))}


def _restore(op: gpu.Module | gpu.Binary) -> None:
    source = op.attrs.get(_SOURCE)
    if not isinstance(source, ir.StringAttr):
        if isinstance(op, gpu.Binary):
            raise op.error("was not made by Lamina, which needs the gpu.module that it came from")
        return
    parsed = parse_module(ir.Source(source.value, f"<the source of @{op.sym_name}>"))
    verify(parsed)
    module = next(parsed.collect(gpu.Module), None)
    if module is None or module.sym_name != op.sym_name:
        raise op.error(f"has a '{_SOURCE}' that is not its own")
    for inner in module.walk():
        inner.loc = op.loc
    targets = [each.target for each in op.objects] if isinstance(op, gpu.Binary) else op.targets
    ir.Builder.before(op).clone(module).update(targets=targets)
    ir.edit.erase(op)


def outline(root: ir.Op) -> None:
    """Outline each gpu.launch, and restore modules already lowered to the gpu dialect's form."""
    restored = [op for op in root.walk() if isinstance(op, gpu.Module | gpu.Binary)]
    for op in restored:
        _restore(op)
    symbols = SymbolResolver()
    for launch in root.collect(gpu.Launch):
        sink_constants(launch)
        share_globals(launch, symbols)
    outline_kernels(root)
    if any(op.is_erased for op in restored):
        verify(root)


def run_in_order(root: ir.Op) -> None:
    """Drop the async tokens of gpu ops, since all work goes to one queue in program order.

    gpu.dealloc becomes memref.dealloc: one free serves both host and device buffers, as the
    deallocator assumes.
    """
    for op in root.walk():
        if isinstance(op, gpu.HostRegister | gpu.HostUnregister):
            ir.edit.erase(op)  # A kernel can be given any memory of the host.
        if op.is_erased or not isinstance(op, gpu.Queued):
            continue
        b = ir.Builder.before(op)
        if op.is_async:
            ir.replace_uses(op.results[-1], cast(b, [b(llvm.Zero(llvm.PTR))], [gpu.TOKEN])[0])
        if isinstance(op, gpu.Dealloc):
            b.insert(memref.Dealloc(op.memref))
        elif not (isinstance(op, gpu.Wait) and op.is_async):
            new = b.insert(op.rebuilt(dependencies=(), token=None))
            for old, result in zip(op.results, new.results, strict=False):
                ir.replace_uses(old, result)
        ir.edit.erase(op)


def time_launches(root: ir.Op) -> None:
    """Print timings after each launch, as MLIR's Vulkan runtime does, but by the host's clock."""

    def now(b: ir.Builder) -> Term:
        return Term(b, call_external(b, "rtclock", [], ir.F64, overridable=False).results[0])

    for launch in root.collect(gpu.LaunchFunc):
        start, b = now(ir.Builder.before(launch)), ir.Builder.after(launch)
        submitted = now(b)
        b.insert(gpu.Wait())
        end = now(b)
        spans = [(span * 1e6).value for span in (end - start, submitted - start, end - submitted)]
        call_variadic(b, "printf", [string_constant(b, _TIMES)], spans)


def _require_places(root: ir.Op) -> None:
    for op in root.walk():
        if isinstance(op, (*_IN_KERNELS, gpu.Queued, gpu.SetDefaultDevice)):
            function = op.enclosing(gpu.Func)
            if not isinstance(op, _IN_KERNELS):
                op.require(not op.enclosing(gpu.Module), "is for the host, and not for a kernel")
            elif not (function or (isinstance(op, gpu.Printf) and op.enclosing(gpu.Module))):
                raise op.error("must be in a kernel, or in a function of it that is not recursive")


def prepare_kernels(root: ir.Op) -> None:
    """Bring kernels to the form that every back end takes.

    They then hold arith, math, memref, vector, scf, cf and gpu ops, and no calls but those of
    recursive or external functions. All workgroup memory is among their buffers.
    """
    symbols, launches = SymbolResolver(), dict[ir.Op | None, list[gpu.LaunchFunc]]()
    for launch in root.collect(gpu.LaunchFunc):
        kernel = symbols.lookup(launch, launch.kernel)
        launch.require(isinstance(kernel, gpu.Func), "can only launch a gpu.func")
        launches.setdefault(kernel, []).append(launch)
    for module in root.collect(gpu.Module):
        run_pipeline(module, parse_pipeline(_TO_LOOPS), verify_each=False)
        kernels.inline_calls(module)
        kernels.gather_workgroup_buffers(module)
        for kernel in module.kernels:
            kernels.promote_small_buffers(kernel)
            kernels.note_block_size(kernel, launches.get(kernel, ()))
    _require_places(root)


def prepare_for_device(root: SymbolTable) -> None:
    """Give kernels the division checks and the global variables that they have on the host."""
    for module in root.collect(gpu.Module):
        guard_divisions(module)
        kernels.pass_variables(module, root)
