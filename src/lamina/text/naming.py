"""The names that values and blocks are printed with. They are the ones that `mlir-opt` picks."""

import re

from lamina import ir
from lamina.spec import OpDef

_NOT_IN_NAMES = re.compile(r"[^\w$.-]", re.ASCII)


class _ValueNames(dict[ir.Value, str]):
    def __missing__(self, value: ir.Value) -> str:
        return "<<UNKNOWN SSA VALUE>>"


class Names:
    """In custom form, sibling regions reuse numbers. In generic form, each is unique."""

    def __init__(self, root: ir.Op, generic: bool) -> None:
        self.values = _ValueNames()
        self.blocks: dict[ir.Block, int] = {}
        #: For an op with several results, the text before its `=`.
        self.result_groups: dict[ir.Op, str] = {}
        self._generic = generic
        self._next_value = self._next_argument = self._next_suffix = 0
        self._taken: dict[str, None] = {}
        self._name_results(root)
        pending = [(region, self._state()) for region in root.regions]
        while pending:
            region, state = pending.pop()
            if not generic:
                self._restore(state)
            holders = self._name_region(region)
            state = self._state()
            pending += [(nested, state) for op in holders for nested in op.regions]

    def _state(self) -> tuple[int, int, int, int]:
        return self._next_value, self._next_argument, self._next_suffix, len(self._taken)

    def _restore(self, state: tuple[int, int, int, int]) -> None:
        self._next_value, self._next_argument, self._next_suffix, taken = state
        while len(self._taken) > taken:
            self._taken.popitem()

    def _name_region(self, region: ir.Region) -> list[ir.Op]:
        """Gives the region's ops that have regions of their own."""
        if not self._generic and isinstance(region.parent, OpDef) and region.first:
            hints = region.parent.argument_names(region)
            for argument, hint in zip(region.first.arguments, hints, strict=False):
                if hint:
                    self.values[argument] = self._claim(hint)
        holders = []
        for number, block in enumerate(region.blocks):
            self.blocks[block] = number
            for argument in block.arguments:
                if argument in self.values:
                    continue
                if number == 0:
                    self.values[argument] = self._claim(f"arg{self._next_argument}")
                    self._next_argument += 1
                else:
                    self.values[argument] = self._claim(None)
            for op in block.ops:
                if op.results:
                    self._name_results(op)
                if op.regions:
                    holders.append(op)
        return holders

    def _name_results(self, op: ir.Op) -> None:
        results = op.results
        if not results:
            return
        hints = op.result_names() if not self._generic and isinstance(op, OpDef) else ()
        if len(results) == 1:
            if hints:
                self.values[results[0]] = self._claim(hints[0])
            else:
                self.values[results[0]] = f"%{self._next_value}"
                self._next_value += 1
            return
        # Each named result starts a group, which takes in the unnamed ones after it.
        named = dict(enumerate(hints[: len(results)]))
        starts = [0, *(index for index, hint in named.items() if hint and index)]
        groups = []
        for start, stop in zip(starts, [*starts[1:], len(results)], strict=True):
            name, size = self._claim(named.get(start)), stop - start
            groups.append(f"{name}:{size}" if size > 1 else name)
            for index, result in enumerate(results[start:stop]):
                self.values[result] = f"{name}#{index}" if size > 1 else name
        self.result_groups[op] = ", ".join(groups)

    def _claim(self, hint: str | None) -> str:
        if not hint:
            self._next_value += 1
            return f"%{self._next_value - 1}"
        is_clean = hint.isidentifier() and hint.isascii()
        stem = name = hint if is_clean else "_" * hint[0].isdigit() + _NOT_IN_NAMES.sub("_", hint)
        while name in self._taken:
            name = f"{stem}_{self._next_suffix}"
            self._next_suffix += 1
        self._taken[name] = None
        return f"%{name}"
