"""Which functions call which."""

from lamina import ir
from lamina.spec import CallLike, FunctionLike, SymbolResolver, symbol_references


class CallGraph:
    """A snapshot of the functions under an op, and of the direct calls between them."""

    def __init__(self, root: ir.Op) -> None:
        symbols = SymbolResolver()
        self.callees: dict[CallLike, FunctionLike] = {}
        self.calls_in: dict[FunctionLike, list[CallLike]] = {
            f: [] for f in root.collect(FunctionLike)
        }
        self.calls_of: dict[FunctionLike, list[CallLike]] = {}
        #: The functions that something other than a call in a function refers to.
        self.escaping: set[ir.Op] = set()
        for op in root.walk():
            for reference in symbol_references(op):
                if not isinstance(callee := symbols.lookup(op, reference), FunctionLike):
                    continue
                caller = op.enclosing(FunctionLike)
                if isinstance(op, CallLike) and op.target is reference:
                    self.callees[op] = callee
                if isinstance(op, CallLike) and op.target is reference and caller in self.calls_in:
                    self.calls_in[caller].append(op)
                    self.calls_of.setdefault(callee, []).append(op)
                else:
                    self.escaping.add(callee)

    def has_known_callers(self, function: FunctionLike) -> bool:
        """Whether the function's signature is a matter for it and its callers here alone."""
        is_hidden = function.sym_visibility == "private" and function not in self.escaping
        return is_hidden and not function.is_declaration and function in self.calls_in

    def callees_first(self) -> list[FunctionLike]:
        """Each function after those that it calls, except where they call it in turn."""
        order, seen = [], set[FunctionLike]()
        pending = [(function, False) for function in reversed(self.calls_in)]
        while pending:
            function, is_finished = pending.pop()
            if is_finished:
                order.append(function)
            elif function not in seen and function in self.calls_in:
                seen.add(function)
                pending.append((function, True))
                pending += ((self.callees[call], False) for call in self.calls_in[function])
        return order

    def called_too_early(self) -> set[FunctionLike]:
        """The functions that have a caller before them in `callees_first`. Each cycle has one."""
        done, found = set[FunctionLike](), set[FunctionLike]()
        for function in self.callees_first():
            found |= {self.callees[call] for call in self.calls_in[function]} - done
            done.add(function)
        return found
