"""What `lamina-opt` says on standard error about each pass: the IR around it, and its time."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lamina import ir
from lamina.cli.flags import Flags
from lamina.rewrite import Step
from lamina.rewrite.passes import find_pass
from lamina.spec import symbol_name

SWITCHES = {
    "mlir-print-ir-before-all": "Print the IR to standard error before each pass",
    "mlir-print-ir-after-all": "Print the IR to standard error after each pass",
    "mlir-print-ir-after-change": "Print it only after a pass that changed it",
    "mlir-print-ir-after-failure": "Print it only after a pass that failed, and so was undone",
    "mlir-print-ir-module-scope": "Print the whole module, not just the op that the pass ran on",
    "mlir-timing": "Print the time that each pass took to standard error",
}
VALUED = {
    "mlir-print-ir-before": "Print the IR before each of these passes",
    "mlir-print-ir-after": "Print the IR after each of these passes",
}
#: The passes whose title in MLIR is not simply their name in CamelCase.
_TITLES = {"cse": "CSE", "canonicalize": "Canonicalizer", "symbol-dce": "SymbolDCE"}


def _title(name: str) -> str:
    return _TITLES.get(name) or name.title().replace("-", "")


class Tracer:
    def __init__(self, flags: Flags, show: Callable[[ir.Op], str]) -> None:
        self._flags, self._show = flags, show
        self._before, self._after = ({find_pass(n).name for n in flags.listed(f)} for f in VALUED)
        self._nanoseconds: Counter[str] = Counter()

    def _asks(self, switch: str) -> bool:
        return f"mlir-print-ir-{switch}" in self._flags.switches

    @contextmanager
    def timed(self, title: str) -> Iterator[None]:
        start = time.perf_counter_ns()
        try:
            yield
        finally:
            self._nanoseconds[title] += time.perf_counter_ns() - start

    @contextmanager
    def observe(self, step: Step, op: ir.Op) -> Iterator[None]:
        name = step.definition.name
        if self._asks("before-all") or name in self._before:
            self._dump(f"Before {_title(name)} ({name})", op)
        is_narrowed = self._asks("after-change") or self._asks("after-failure")
        is_watched = self._asks("after-all") or (
            name in self._after if self._after else is_narrowed
        )
        old = self._show(op) if is_watched and self._asks("after-change") else None
        try:
            with self.timed(_title(name)):
                yield
        except ir.Error:
            if is_watched:
                self._dump(f"After {_title(name)} Failed ({name})", op)
            raise
        if is_watched and not self._asks("after-failure") and (not old or old != self._show(op)):
            self._dump(f"After {_title(name)} ({name})", op)

    def _dump(self, heading: str, op: ir.Op) -> None:
        if self._asks("module-scope"):
            symbol = f": @{name}" if (name := symbol_name(op)) else ""
            heading += f" ('{op.name}' operation{symbol})"
            while op.parent_op is not None:
                op = op.parent_op
        print(f"// -----// IR Dump {heading} //----- //\n{self._show(op)}", file=sys.stderr)

    def report_times(self) -> None:
        if "mlir-timing" not in self._flags.switches:
            return
        total = self._nanoseconds.total()
        lines = [f"Execution time report\n  Total Execution Time: {total / 1e9:.4f} seconds\n"]
        lines.append("  ----Wall Time----  ----Name----")
        for title, spent in [*self._nanoseconds.items(), ("Total", total)]:
            lines.append(f"{spent / 1e9:10.4f} ({spent / (total or 1):6.1%})  {title}")
        print("\n".join(lines), file=sys.stderr)
