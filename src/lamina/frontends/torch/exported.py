"""Exported programs, in memory and in `.pt2` files."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from lamina import ir
from lamina.frontends.torch import mutations
from lamina.frontends.torch.functions import Graph

_UNKNOWN_CLASS = re.compile(r"Deserializing (\S+) in pytree is not registered")


def argument_names(program: ExportedProgram) -> list[str]:
    """Return the names of the positional and then the keyword arguments, as they were exported."""
    assert program.call_spec.in_spec is not None
    args, kwargs = program.call_spec.in_spec.children()
    signature = program.module_call_graph[0].signature
    names = [*((signature and signature.forward_arg_names) or ())][: args.num_children]
    return [*names, *(f"arg{n}" for n in range(len(names), args.num_children)), *kwargs.context]


def _aliases(program: ExportedProgram) -> dict[str, str]:
    """Map each name by which a guard may refer to an input to the name of its placeholder.

    Guards name an input by its path among the arguments, or by its index in the flattened list.
    """
    inputs = [
        s.arg.name for s in program.graph_signature.input_specs if s.kind == InputKind.USER_INPUT
    ]
    args, kwargs = pytree.tree_unflatten(inputs, program.call_spec.in_spec)
    named = dict(zip(argument_names(program), [*args, *kwargs.values()], strict=True))
    aliases = {f"flat_args_{n}": name for n, name in enumerate(inputs)}
    for tree in {"args": args}, named:
        for path, name in pytree.tree_leaves_with_path(tree):
            aliases["_".join(str(key).strip(".[']") for key in path)] = name
    return aliases


def graph_of(program: ExportedProgram) -> Graph:
    """Return a program's graph as it is, without functionalizing its in-place updates."""
    signature, weights, names = program.graph_signature, {}, {}
    tensors: dict[Any, Any] = {**program.constants, **program.state_dict}
    for spec in signature.input_specs:
        if spec.kind in (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR):
            weights[spec.arg.name], names[spec.target] = tensors[spec.target], spec.arg.name
        elif spec.kind != InputKind.USER_INPUT:
            raise ir.Error(
                f"Lamina cannot take the model's {spec.kind.name.lower()} '{spec.arg.name}'"
            )
    updates = {}
    for position, output in enumerate(signature.output_specs):
        if output.kind == OutputKind.USER_INPUT_MUTATION:
            updates[position] = str(output.target)
        elif output.kind.name.endswith("_MUTATION"):
            updates[position] = names[output.target]
    guards = program._guards_code
    aliases = _aliases(program) if guards else {}
    return Graph(
        program.graph_module, weights, updates, {}, program.range_constraints, guards, aliases
    )


def functional_graph_of(program: ExportedProgram) -> Graph:
    """Return a program's graph, functionalized unless all its in-place updates are simple."""
    graph = graph_of(program)
    if mutations.has_only_simple_updates(graph.module):
        return graph
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # From PyTorch itself.
        functional = graph_of(program.run_decompositions({}))
    return functional._replace(guards=graph.guards, aliases=graph.aliases)


@contextmanager
def _logged_errors() -> Iterator[list[BaseException]]:
    """Collect the exceptions that `torch.export` logs, and suppress its log.

    PyTorch only logs why a file cannot be loaded, with a traceback, and then raises another error.
    """
    errors: list[BaseException] = []

    def keep(record: logging.LogRecord) -> bool:
        if record.exc_info and (error := record.exc_info[1]):
            errors.append(error)
        return False

    (logger := logging.getLogger("torch.export")).addFilter(keep)
    try:
        yield errors
    finally:
        logger.removeFilter(keep)


def _stand_in_for(name: str) -> None:
    """Register a dict in place of a class in the model's results that has not been imported."""

    def unflatten(values: Iterable[Any], context: list[Any]) -> dict[str, Any]:
        is_dataclass = bool(context) and isinstance(context[0], list)
        return dict(zip(context[0] if is_dataclass else context, values, strict=True))

    pytree.register_pytree_node(
        type(name.rpartition(".")[2], (dict,), {}),
        lambda items: ([*items.values()], [*items]),
        unflatten,
        serialized_type_name=name,
    )


def read_program(path: Path) -> ExportedProgram:
    with _logged_errors() as errors, warnings.catch_warnings(action="ignore"):
        try:
            with path.open("rb") as file:
                return torch.export.load(file)
        except OSError as error:
            raise ir.Error(f"cannot read '{path}': {error.strerror or error}") from None
        except Exception as error:
            cause = errors[0] if errors else error
    if (unknown := _UNKNOWN_CLASS.search(str(cause))) is None:
        reason = str(cause).partition("\n")[0]
        raise ir.Error(f"cannot read '{path}' as an exported program: {reason}")
    _stand_in_for(unknown[1])
    return read_program(path)
