"""The passes that run transform scripts."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated
from weakref import WeakKeyDictionary

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.dialects.transform.control import NamedSequence
from lamina.ir.errors import suggestion
from lamina.rewrite import Inert, define_pass
from lamina.schedule.scripts import steps  # noqa: F401 (importing it registers the steps)
from lamina.schedule.scripts.runner import Script
from lamina.schedule.scripts.state import Item
from lamina.text import parse_module, read_source

MAIN = "__transform_main"
#: The libraries that were loaded for each program.
_libraries: WeakKeyDictionary[ir.Op, list[ir.Op]] = WeakKeyDictionary()


@define_pass("transform-preload-library")
def preload_library(root: ir.Op, *, transform_library_paths: tuple[str, ...] = ()) -> None:
    """Load named sequences from files, or from the .mlir files of folders."""
    for path in map(Path, transform_library_paths):
        for file in sorted(path.glob("*.mlir")) if path.is_dir() else [path]:
            verify(library := parse_module(read_source(file)))
            _libraries.setdefault(root.outermost(), []).append(library)


@define_pass("transform-interpreter")
def interpret_script(
    root: ir.Op,
    *,
    entry_point: str = MAIN,
    debug_payload_root_tag: str = "",
    debug_bind_trailing_args: tuple[str, ...] = (),
    disable_expensive_checks: Annotated[
        bool, Inert("the check of consumed handles is cheap")
    ] = False,
) -> None:
    """Apply a named sequence of the file, or of a preloaded library."""
    payload = root
    if tag := debug_payload_root_tag:
        tagged = [
            op for op in root.walk() if op.attrs.get("transform.target_tag") is ir.StringAttr(tag)
        ]
        if len(tagged) != 1:
            raise ir.Error(f'{len(tagged)} ops have transform.target_tag = "{tag}"', root.loc)
        payload = tagged[0]
    extra = [_bound(payload, text) for text in debug_bind_trailing_args]
    apply_script(payload, [root, *_libraries.get(root.outermost(), ())], entry_point, extra)


class ScriptModule:
    """A module that holds a transform script. On a command line it is the name of a file."""

    def __init__(self, source: str | ir.Op) -> None:
        if isinstance(source, str):
            verify(source := parse_module(read_source(Path(source))))
        self.module = source


@define_pass("apply-schedule")
def apply_schedule(root: ir.Op, *, script: ScriptModule | None = None) -> None:
    """Apply the transform script of another file, as `--schedule` does."""
    if script is None:
        raise ir.Error("the pass 'apply-schedule' needs the option script=FILE")
    apply_script(root, [script.module])
    verify(root)


def _bound(payload: ir.Op, text: str) -> Sequence[Item]:
    """Return the payload that one entry of `debug-bind-trailing-args` stands for.

    `#1;2` gives those integers, `name` the ops of that name, and `^name` the results of those ops.
    """
    if text.startswith("#"):
        try:
            return [ir.IntegerAttr(int(number), ir.I64) for number in text[1:].split(";")]
        except ValueError:
            raise ir.Error(f"'{text}' is not a list of integers") from None
    ops = [op for op in payload.walk_inner_first() if op.name == text.removeprefix("^")]
    return [result for op in ops for result in op.results] if text.startswith("^") else ops


def _definitions(holders: Iterable[ir.Op], entry_point: str) -> dict[str, NamedSequence]:
    """Return clones of the named sequences, so that a script cannot edit itself as it runs."""
    found = [op for each in holders for op in each.collect(NamedSequence) if not op.is_declaration]
    home = next((op.parent for op in found if op.sym_name == entry_point), None)
    found.sort(key=lambda op: op.parent is not home)
    return {op.sym_name: ir.clone(op) for op in reversed(found)}


def apply_script(
    payload: ir.Op,
    holders: Sequence[ir.Op],
    entry_point: str = MAIN,
    extra: Sequence[Sequence[Item]] = (),
) -> None:
    """Run the first definition of the entry point in `holders`. A failure undoes all its edits."""
    sequences = _definitions(holders, entry_point)
    if (main := sequences.get(entry_point)) is None:
        hint = suggestion(entry_point, sequences)
        raise ir.Error(f"there is no named sequence @{entry_point}{hint}", holders[0].loc)
    if len(main.arguments) != 1 + len(extra):
        raise main.error(f"takes {len(main.arguments)} arguments, but gets {1 + len(extra)}")
    with ir.Transaction() as transaction:
        journal, outer = transaction.journal, transaction.journal.successors
        journal.successors = successors = {} if outer is None else outer
        try:
            Script(payload, sequences, successors).run(main.body.entry, [[payload], *extra])
        finally:
            journal.successors = outer
