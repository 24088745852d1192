"""The default pipeline's GPU passes. They import the back ends only for a program with gpu ops."""

from lamina import ir
from lamina.rewrite import define_pass
from lamina.runtime.gpu.choice import BACKENDS, has_devices
from lamina.spec import SymbolTable


def _first_gpu_op(root: ir.Op) -> ir.Op | None:
    return next((op for op in root.walk() if op.dialect == "gpu"), None)


@define_pass("gpu-note-reads")
def note_reads(root: ir.Op) -> None:
    """Mark the buffers of each gpu.launch_func that its kernel only reads."""
    if _first_gpu_op(root):
        from lamina.transforms.gpu import kernels

        kernels.note_reads(root)


@define_pass("gpu-prepare-launches")
def prepare_launches(root: ir.Op) -> None:
    """Outline each launch with its constants, and put the work of the device in one queue."""
    if _first_gpu_op(root):
        from lamina.lowering.gpu.program import outline, run_in_order

        outline(root)
        run_in_order(root)


def _lower_for_host(root: SymbolTable, reports_failures: bool) -> None:
    from lamina.lowering.gpu.emulation import emulate_kernels, emulate_memory

    emulate_kernels(root, reports_failures)
    emulate_memory(root)


def _lower_for_cuda(root: SymbolTable, reports_failures: bool) -> None:
    from lamina.codegen.cuda.ptx import compile_for_device
    from lamina.codegen.gpu.requests import lower_to_requests
    from lamina.lowering.gpu.to_nvvm import number_assertions

    if not reports_failures:
        number_assertions(root)
    lower_to_requests(root, "cuda", compile_for_device, reports_failures)


def _lower_for_vulkan(root: SymbolTable, reports_failures: bool) -> None:
    from lamina.codegen.gpu.requests import lower_to_requests
    from lamina.codegen.vulkan.translation import compile_module, report_assertions

    if reports_failures:
        report_assertions(root)
    lower_to_requests(root, "vulkan", compile_module, reports_failures)


_LOWERINGS = {"cuda": _lower_for_cuda, "vulkan": _lower_for_vulkan}


@define_pass("gpu-to-backend")
def lower_for_backend(
    root: ir.Op,
    *,
    backend: str = "",
    sanitize: bool = False,
    report_assertions: bool = False,
    print_times: bool = False,
) -> None:
    """Compile the kernels for host, cuda or vulkan, and rewrite the host's gpu ops as calls.

    With `report-assertions`, a kernel's failed assertion is printed, and the program goes on.
    With `print-times`, it prints how long each launch takes.
    """
    if (first := _first_gpu_op(root)) is None:
        return
    if not backend:
        choices = "|".join(BACKENDS)
        raise first.error(f"needs a GPU back end: give --gpu {choices}, or set LAMINA_GPU")
    if not isinstance(root, SymbolTable):
        raise root.error("is not a module, which gpu-to-backend needs")
    from lamina.lowering.gpu.program import prepare_for_device, prepare_kernels, time_launches

    if sanitize and has_devices(backend):
        message = f"the sanitizer cannot see into a {backend} device; use --gpu host"
        raise ir.Error(message, first.loc)
    prepare_launches(root)
    prepare_kernels(root)
    if print_times:
        time_launches(root)
    if has_devices(backend):
        prepare_for_device(root)
        _LOWERINGS[backend](root, report_assertions)
    else:
        _lower_for_host(root, report_assertions)
