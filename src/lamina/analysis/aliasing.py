"""Which buffers may share storage."""

from collections.abc import Callable, Iterator, Sequence
from weakref import WeakKeyDictionary

from lamina import ir
from lamina.analysis.base import Analysis
from lamina.analysis.calls import CallGraph
from lamina.spec import (
    ALLOCATE,
    Access,
    Branch,
    CallLike,
    DestinationStyle,
    Flow,
    FunctionLike,
    OpDef,
    RegionBranch,
    Terminator,
    ViewLike,
    symbol_references,
)


def buffers(values: Sequence[ir.Value]) -> list[ir.Value]:
    return [value for value in values if ir.is_memref(value.type)]


def holds_buffers(type: ir.Type) -> bool:
    return ir.is_memref(type) and ir.is_memref(ir.element_type(type))


def own_access(op: ir.Op, value: ir.Value) -> Access:
    """What the op declares that it does to one of its operands or results."""
    access = Access.NONE
    for effect in (op.effects() if isinstance(op, OpDef) else None) or ():
        if effect.value is value:
            access |= effect.access
    return access


def is_allocation(value: ir.Value) -> bool:
    return value.op is not None and ALLOCATE in own_access(value.op, value)


def viewed(value: ir.Value) -> ir.Value | None:
    """The buffer of which this one is a view."""
    op = value.owner
    is_view = isinstance(op, ViewLike) and value.index == 0 and ir.is_memref(op.view_source.type)
    return op.view_source if isinstance(op, ViewLike) and is_view else None


def view_root(value: ir.Value) -> ir.Value:
    """The buffer behind a chain of views."""
    while (source := viewed(value)) is not None:
        value = source
    return value


def views_of(buffer: ir.Value) -> list[ir.Value]:
    """The buffer, its views, their views and so on."""
    views = [buffer]
    for view in views:  # Grows as it goes.
        views += (new for user in view.users for new in user.results if viewed(new) is view)
    return views


def is_only_read(buffer: ir.Value) -> bool:
    """Whether each use of a buffer, and of its views, is known at most to read it."""
    pending = [buffer]
    while pending:
        for op in (value := pending.pop()).users:
            results = buffers(op.results)
            if results and viewed(results[0]) is value:
                pending.append(results[0])
            elif not (isinstance(op, DestinationStyle) and value not in op.destinations):
                is_query = op.name in ("memref.dim", "memref.rank")
                if not is_query and (own_access(op, value) != Access.READ or results):
                    return False
    return True


def is_element(value: ir.Value, op: ir.Op) -> bool:
    """Whether the op loads this buffer from a buffer of buffers, or stores it in one."""
    return not isinstance(op, (CallLike, Terminator, RegionBranch)) and any(
        ir.element_type(operand.type) is value.type for operand in buffers(op.operands)
    )


def flows_of(op: ir.Op) -> Iterator[Flow]:
    """The ways in which the op passes values on unchanged. A select has two."""
    if isinstance(op, Branch):
        yield from map(op.flow, range(len(op.successors)))
    elif isinstance(op, RegionBranch):
        yield from op.flows()
    elif op.name == "arith.select":
        yield from (Flow(op, range(index, index + 1), op.results) for index in (1, 2))


#: The symbols that each module refers to. Passes add calls only of new, private functions.
_NAMED = WeakKeyDictionary[ir.Op, frozenset[str]]()


def _named_in(module: ir.Op) -> frozenset[str]:
    if module not in _NAMED:
        references = (each for op in module.walk() for each in symbol_references(op))
        _NAMED[module] = frozenset((each.root, *each.nested)[-1] for each in references)
    return _NAMED[module]


#: Origins. What is loaded, returned by a call or made by an unknown op is `_UNKNOWN`.
_UNKNOWN, _SHARED_ARGUMENT = 1, 2


class Aliasing(Analysis):
    """Follows buffers through views, selects, branches and regions, back to their origins.

    An origin is an allocation, an argument, a global, or unknown. An unknown buffer may be any that
    existed before the function ran, or that the function gave to a call or stored. The arguments
    of a public function are taken not to overlap each other, unless its module calls it too.
    """

    def __init__(self, root: ir.Op) -> None:
        super().__init__(root)
        self._sources: dict[ir.Value, list[ir.Value]] = {}
        self._passed_on: set[tuple[ir.Op, int]] = set()
        self._values: list[ir.Value] = []
        self._origins: dict[ir.Value, int] | None = None
        self._called: dict[ir.Op, bool] = {}
        self._arguments = self._globals = self._escaped = 0
        for op in root.walk():
            self._record(op)

    def _record(self, op: ir.Op) -> None:
        results = buffers(op.results)
        self._values += results
        for result in results:
            if source := viewed(result):
                self._sources[result] = [source]
                self._passed_on.add((op, op.operands.index(source)))
        for region in op.regions:
            self._values += (value for block in region.blocks for value in buffers(block.arguments))
        for flow in flows_of(op):
            for index, target in zip(flow.span, flow.targets, strict=False):
                if ir.is_memref(target.type):
                    self._sources.setdefault(target, []).append(flow.op.operands[index])
                    self._passed_on.add((flow.op, index))

    def sources(self, value: ir.Value) -> Sequence[ir.Value]:
        """The buffers that this one is a view of or receives. An origin has none."""
        self.check()
        return self._sources.get(value, ())

    def passes_on(self, use: ir.Use) -> bool:
        """Whether the use only makes the buffer one of the `sources` of another."""
        self.check()
        return (use.op, use.index) in self._passed_on

    def base(self, value: ir.Value) -> ir.Value:
        """The buffer behind all views."""
        self.check()
        seen = {value}
        while (source := viewed(value)) and source not in seen:  # Dead code may have a cycle.
            seen.add(value := source)
        return value

    def may_alias(self, a: ir.Value, b: ir.Value) -> bool:
        """Whether the two buffers may be parts of one allocation."""
        self.check()
        if self._origins is None:
            self._origins = self._trace()
        first, second = (self._origins.get(value, _UNKNOWN) for value in (a, b))
        return bool(self._widen(first) & second)

    def snapshot(self) -> Callable[[ir.Value, ir.Value | None], bool]:
        """`may_alias`, for use during edits that pass no buffer anywhere new.

        A value made since then may alias any. None is what unknown code can reach by itself.
        """
        self.check()
        origins = self._origins or self._trace()

        def may_alias(a: ir.Value, b: ir.Value | None) -> bool:
            return bool(self._widen(origins.get(a, -1)) & (origins.get(b, -1) if b else _UNKNOWN))

        return may_alias

    def _widen(self, origins: int) -> int:
        """The origins that may overlap any of these."""
        outside = self._arguments | self._globals | _UNKNOWN
        return (
            origins
            | (self._escaped | outside if origins & _UNKNOWN else 0)
            | (_UNKNOWN if origins & (self._escaped | outside) else 0)
            | (self._globals if origins & self._arguments else 0)
            | (self._arguments if origins & self._globals else 0)
        )

    def _trace(self) -> dict[ir.Value, int]:
        bits: dict[object, int] = {}
        origins = {v: self._own_origin(v, bits) for v in self._values}
        changed = True
        while changed:
            changed = False
            for value, sources in self._sources.items():
                before = origins[value]
                for source in sources:
                    origins[value] |= origins.get(source, _UNKNOWN)
                changed |= origins[value] != before
        for value in self._values:
            if any(map(self._lets_escape, value.uses)):
                self._escaped |= origins[value]
        return origins

    def _own_origin(self, value: ir.Value, bits: dict[object, int]) -> int:
        return 0 if value in self._sources else self._origin(value, bits)

    def _origin(self, value: ir.Value, bits: dict[object, int]) -> int:
        op, function = value.op, value.block.parent_op
        if is_allocation(value):
            return bits.setdefault(value, 4 << len(bits))
        if op is None and isinstance(function, FunctionLike) and value.block.is_entry:
            is_apart = function.is_public and not self._is_called(function)
            bit = bits.setdefault(value, 4 << len(bits)) if is_apart else _SHARED_ARGUMENT
            self._arguments |= bit
            return bit
        if op is not None and op.name == "memref.get_global":
            bit = bits.setdefault(next(symbol_references(op)), 4 << len(bits))
            self._globals |= bit
            return bit
        return _UNKNOWN

    def _is_called(self, function: FunctionLike) -> bool:
        if function not in self._called:
            has_several = len(buffers(function.arguments)) > 1
            self._called[function] = has_several and function.sym_name in _named_in(
                function.outermost()
            )
        return self._called[function]

    def _lets_escape(self, use: ir.Use) -> bool:
        op, value = use.op, use.op.operands[use.index]
        if (op, use.index) in self._passed_on:
            return False
        if isinstance(op, (CallLike, Terminator)) or is_element(value, op):
            return True
        if op.name in ("memref.extract_aligned_pointer_as_index", "bufferization.to_tensor"):
            return True
        return (not own_access(op, value) and any(r.type is not ir.INDEX for r in op.results)) or (
            not isinstance(op, OpDef) or op.effects() is None
        )


class ProgramAliasing(Aliasing):
    """Also follows buffers into the functions that they are passed to, public ones included."""

    def __init__(self, root: ir.Op) -> None:
        super().__init__(root)
        self._calls = CallGraph(root)
        for call, callee in self._calls.callees.items():
            arguments = () if callee.is_declaration else callee.arguments
            for argument, value in zip(arguments, call.call_arguments, strict=False):
                if ir.is_memref(argument.type):
                    self._sources.setdefault(argument, []).append(value)

    def _is_called(self, function: FunctionLike) -> bool:
        return False  # What its callers pass is among the sources of its arguments.

    def _own_origin(self, value: ir.Value, bits: dict[object, int]) -> int:
        function = value.block.parent_op
        if value.op or not isinstance(function, FunctionLike) or not value.block.is_entry:
            return super()._own_origin(value, bits)
        if function in self._calls.escaping:
            return _UNKNOWN
        is_closed = self._calls.has_known_callers(function) and value in self._sources
        return 0 if is_closed else self._origin(value, bits)
