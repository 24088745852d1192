"""The pass manager: runs passes in order, each all or nothing."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.rewrite.passes import Pass, find_pass, option_text
from lamina.text import raised_recursion_limit

_NAME = re.compile(r"\s*([\w.-]*)\s*")
_MAX_NESTING = 100


class Step(NamedTuple):
    """A pass with its options."""

    definition: Pass
    options: Mapping[str, object]

    @staticmethod
    def named(name: str, options: str = "") -> "Step":
        definition = find_pass(name)
        return Step(definition, definition.parse_options(options))


class Nested(NamedTuple):
    """Steps for each op of a name (or `any`) that lies directly in the current one."""

    op_name: str
    steps: "Pipeline"


Pipeline = Sequence[Step | Nested]
#: Gives a context that is open while a pass runs on an op, to time it or to print the IR.
Observer = Callable[[Step, ir.Op], AbstractContextManager[object]]


def run_pipeline(
    root: ir.Op, pipeline: Pipeline, *, verify_each: bool = True, observer: Observer | None = None
) -> None:
    """A pass that raises, or that leaves IR that does not verify, is undone."""
    with raised_recursion_limit(root.loc):
        for step in pipeline:
            if isinstance(step, Nested):
                for op in root.children():
                    if op.regions and step.op_name in ("any", op.name):
                        run_pipeline(op, step.steps, verify_each=verify_each, observer=observer)
                continue
            with (
                observer(step, root) if observer else nullcontext(),
                ir.Transaction() as transaction,
            ):
                step.definition.run(root, step.options)
                if verify_each and transaction.has_edits:
                    _verify_after(step, root)


def _verify_after(step: Step, root: ir.Op) -> None:
    try:
        verify(root)
    except ir.Error as error:
        raise error.note(
            f"the pass '{step.definition.name}' left this behind", ir.UNKNOWN
        ) from None


def parse_pipeline(text: str) -> Pipeline:
    """`cse, func.func(canonicalize{max-iterations=2})`."""
    open_lists: list[list[Step | Nested]] = [[]]
    position = 0
    while position < len(text):
        word = _NAME.match(text, position)
        assert word is not None
        name, position = word[1], word.end()
        following = text[position : position + 1]
        if name and following == "(" and len(open_lists) < _MAX_NESTING:
            open_lists.append([])
            open_lists[-2].append(Nested(name, open_lists[-1]))
        elif name:
            end = _end_of_options(text, position) if following == "{" else position
            open_lists[-1].append(Step.named(name, text[position:end][1:-1]))
            position = end - 1
        elif following == ")" and len(open_lists) > 1:
            open_lists.pop()
        elif following not in (",", ""):
            raise ir.Error(f"unexpected '{following}' at position {position} of the pass pipeline")
        position += 1
    if len(open_lists) > 1:
        raise ir.Error("the pass pipeline lacks a ')'")
    return open_lists[0]


def pipeline_text(pipeline: Pipeline) -> str:
    """The inverse of `parse_pipeline`."""

    def text(step: Step | Nested) -> str:
        if isinstance(step, Nested):
            return f"{step.op_name}({pipeline_text(step.steps)})"
        options = (f"{k.replace('_', '-')}={{{option_text(v)}}}" for k, v in step.options.items())
        return step.definition.name + f"{{{' '.join(options)}}}" * bool(step.options)

    return ",".join(map(text, pipeline))


def _end_of_options(text: str, start: int) -> int:
    depth = 0
    for position in range(start, len(text)):
        depth += {"{": 1, "}": -1}.get(text[position], 0)
        if depth == 0:
            return position + 1
    raise ir.Error("the pass pipeline lacks a '}'")
