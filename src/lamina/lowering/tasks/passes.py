"""The async passes. They import their implementations lazily, as most programs have no tasks."""

from lamina import ir
from lamina.rewrite import define_pass
from lamina.spec import FunctionLike


def _has_async(root: ir.Op) -> bool:
    return any(
        op.dialect == "async" or (isinstance(op, FunctionLike) and "!async." in str(op.signature))
        for op in root.walk()
    )


@define_pass("async-func-to-async-runtime")
def lower_functions(root: ir.Op) -> None:
    """Rewrite async functions as plain ones that start a task where they first wait."""
    if _has_async(root):
        from lamina.lowering.tasks import functions

        functions.lower_functions(root)


@define_pass("async-to-async-runtime")
def lower_tasks(root: ir.Op) -> None:
    """Move each task's body to a function, and rewrite awaits and groups as runtime ops."""
    if _has_async(root):
        from lamina.lowering.tasks import outlining

        outlining.lower_tasks(root)


@define_pass("async-values-to-buffers")
def bufferize_values(root: ir.Op) -> None:
    """Give each async value that holds a tensor a buffer with a copy of it."""
    if _has_async(root):
        from lamina.lowering.tasks import payloads

        payloads.bufferize_values(root)


@define_pass("async-runtime-ref-counting")
def count_references(root: ir.Op) -> None:
    """Free each token, value and group after its last use, unless the input counts references."""
    if _has_async(root):
        from lamina.lowering.tasks import counting

        counting.count_references(root)


@define_pass("async-runtime-policy-based-ref-counting")
def count_by_policy(root: ir.Op) -> None:
    """The same as async-runtime-ref-counting, which needs no policy to be exact."""
    count_references(root)


@define_pass("async-runtime-ref-counting-opt")
def cancel_references(root: ir.Op) -> None:
    """Erase each add_ref that a drop_ref undoes with nothing between that could free the handle."""
    if _has_async(root):
        from lamina.lowering.tasks import counting

        counting.cancel_references(root)


@define_pass("convert-async-to-llvm")
def convert_async(root: ir.Op, *, sanitize: bool = False) -> None:
    """Rewrite the async runtime ops as calls of Lamina's runtime, and handles as pointers.

    Set `sanitize` if `convert-to-llvm` will add the sanitizer's checks. Tasks then run one at a
    time.
    """
    if _has_async(root):
        from lamina.lowering.tasks import to_llvm

        to_llvm.convert_async(root, sanitize)


@define_pass("async-parallel-for")
def parallelize(
    root: ir.Op, *, async_dispatch: bool = True, num_workers: int = 8, min_task_size: int = 1000
) -> None:
    """Split each scf.parallel that reduces nothing into tasks.

    With `async-dispatch`, a task starts the others. `num-workers=-1` asks the runtime.
    """
    from lamina.lowering.tasks import parallel_loops

    if num_workers < -1 or num_workers == 0 or min_task_size < 1:
        raise ir.Error("num-workers is positive or -1, and min-task-size is positive")
    parallel_loops.split_loops(root, async_dispatch, num_workers, min_task_size)
