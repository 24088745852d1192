"""A module of the llvm dialect as the text of LLVM IR."""

from collections.abc import Callable, Collection, Iterable
from itertools import accumulate, count, zip_longest

from lamina import ir
from lamina.analysis.dominance import reverse_postorder
from lamina.codegen.llvm_ir.constants import constant_text, initializer_text, quoted, type_text
from lamina.codegen.llvm_ir.initializers import Initializer
from lamina.codegen.llvm_ir.instructions import instruction, parameter
from lamina.dialects import builtin, llvm
from lamina.dialects.llvm.attributes import ARM_ATTRIBUTES
from lamina.lowering.llvm.types import layout_of
from lamina.spec import Branch

_STRUCTOR = "{i32, ptr, ptr}"
_FINAL_LOOP = (
    '!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}, !{!"llvm.loop.isvectorized", i32 1}}'
)
_FILLERS: dict[type, str] = {
    llvm.Undef: "undef",
    llvm.Poison: "poison",
    llvm.Zero: "zeroinitializer",
}
_SPELLED_AT_USES = {llvm.Constant, llvm.AddressOf, *_FILLERS}

#: LLVM's passes take time cubic in the depth of a loop nest: minutes at 1,000.
_MAX_OPTIMIZED_LOOP_DEPTH = 128


def translate(
    module: ir.Op,
    *,
    exported: Collection[str] | None = None,
    attributes: str = "",
    access_tag: str = "",
) -> str:
    """Translate a module to LLVM IR.

    If `exported` is given, all other definitions become internal, under names that no library has.
    `attributes` go on each function, and the metadata `access_tag` on each load and store.
    """
    symbols, structors = list[llvm.Func | llvm.Global](), dict[str, list[tuple[int, str]]]()
    for op in module.regions[0].entry.ops:
        if isinstance(op, llvm.Func | llvm.Global):
            symbols.append(op)
        elif isinstance(op, llvm.Structors):
            structors.setdefault(op.name.replace(".mlir", ""), []).extend(op.entries)
        elif not isinstance(op, builtin.Module):
            raise not_lowered(op)
    hidden = {
        op.sym_name
        for op in symbols
        if exported is not None and is_definition(op) and op.sym_name not in exported
    }

    def symbol(name: str) -> str:
        return f"@{quoted(hidden_name(name) if name in hidden else name)}"

    texts = []
    for op in symbols:
        writer = _Writer(symbol, access_tag)
        linkage = "internal" if op.sym_name in hidden else op.linkage
        texts.append(
            writer.function(op, linkage, attributes)
            if isinstance(op, llvm.Func)
            else writer.variable(op, linkage)
        )
    for name, entries in structors.items():
        rows = (f"{_STRUCTOR} {{i32 {rank}, ptr {symbol(to)}, ptr null}}" for rank, to in entries)
        texts.append(
            f"@{name} = appending global [{len(entries)} x {_STRUCTOR}] [{', '.join(rows)}]"
        )
    is_hinted = any("!llvm.loop !0" in text for text in texts)
    return "\n".join([*texts, *[_FINAL_LOOP] * is_hinted]) + "\n"


def hidden_name(name: str) -> str:
    return f"mlir.{name}"


def is_definition(op: llvm.Func | llvm.Global) -> bool:
    if isinstance(op, llvm.Func):
        return not op.is_declaration
    return bool(op.value or op.initializer.first)


def not_lowered(op: ir.Op) -> ir.Error:
    return ir.Error(f"Lamina cannot compile '{op.name}' here", op.loc)


class _Writer:
    """Writes one function or global."""

    def __init__(self, symbol: Callable[[str], str], access_tag: str) -> None:
        self.symbol, self.access_tag = symbol, access_tag
        self._names: dict[ir.Value, str] = {}
        self._typed: dict[ir.Value, str] = {}
        self._constants: dict[tuple[ir.Attribute, ir.Type], str] = {}
        self._labels: dict[ir.Block, str] = {}
        self._numbers = count()

    def value(self, value: ir.Value) -> str:
        """Return the text of an operand. Constants are printed inline at each use."""
        name = self._names.get(value)
        if name is None:
            op = value.owner
            if isinstance(op, llvm.Constant):
                key = op.value, value.type
                name = self._constants[key] = self._constants.get(key) or constant_text(*key)
            elif isinstance(op, llvm.AddressOf):
                name = self.symbol(op.global_name)
            else:
                name = _FILLERS.get(type(op)) or f"%v{next(self._numbers)}"
            self._names[value] = name
        return name

    def typed(self, *values: ir.Value) -> str:
        known = self._typed
        return ", ".join([known.get(value) or self._with_type(value) for value in values])

    def _with_type(self, value: ir.Value) -> str:
        text = self._typed[value] = f"{type_text(value.type)} {self.value(value)}"
        return text

    def target(self, op: ir.Op, index: int) -> str:
        label = self._labels[op.successors[index]]
        return f"label %{self._edge(op, index) if _needs_own_block(op, index) else label}"

    def _edge(self, op: ir.Op, index: int) -> str:
        """Return the label that a phi names as the source of a branch's edge."""
        return self._labels[op.block] + f".{index}" * _needs_own_block(op, index)

    def function(self, op: llvm.Func, linkage: str, attributes: str) -> str:
        type = op.function_type
        inputs = [parameter(*pair) for pair in zip_longest(type.inputs, op.arg_attrs or ())]
        if not op.is_declaration:
            inputs = [f"{a} {self.value(b)}" for a, b in zip(inputs, op.arguments, strict=True)]
        flags = ["noinline"] * op.no_inline + ["alwaysinline"] * op.always_inline
        result = parameter(llvm.VOID, next(iter(op.res_attrs or ()), None)).removeprefix("void")
        head = (
            f"{linkage} {op.convention}{result} {type_text(type.result)}"
            f" {self.symbol(op.sym_name)}({', '.join(inputs + ['...'] * type.is_variadic)})"
        ).removeprefix("external ")
        head += "".join(f' "{word}"' for name, word in ARM_ATTRIBUTES.items() if name in op.attrs)
        if op.is_declaration:
            return f"declare {head}"
        blocks = reverse_postorder(op.body)
        if _loop_depth(op.body, blocks) > _MAX_OPTIMIZED_LOOP_DEPTH:
            flags = ["noinline", "optnone"]
        self._labels = {block: f"b{number}" for number, block in enumerate(blocks)}
        lines = [line for block in blocks for line in self._block(block)]
        return "\n".join([f"define {' '.join([head, *flags, attributes])} {{", *lines, "}"])

    def _block(self, block: ir.Block) -> Iterable[str]:
        yield f"{self._labels[block]}:"
        edges = [
            (self._edge(use.op, use.index), use.op.flow(use.index).sources)
            for use in block.uses
            if isinstance(use.op, Branch) and use.op.parent in self._labels
        ]
        for argument in () if block.is_entry else block.arguments:
            choices = (
                f"[{self.value(sources[argument.index])}, %{label}]" for label, sources in edges
            )
            yield f"  {self.value(argument)} = phi {type_text(argument.type)} {', '.join(choices)}"
        for op in block.ops:
            if type(op) not in _SPELLED_AT_USES:
                try:
                    text = instruction(op, self)
                except ir.Error as error:
                    raise ir.Error(error.message, op.loc) from None
                if text is None:
                    raise not_lowered(op)
                yield f"  {self.value(op.results[0])} = {text}" if op.results else f"  {text}"
        for index, successor in enumerate(block.successors):
            if _needs_own_block(block.terminator, index):
                yield f"{self._edge(block.terminator, index)}:"
                yield f"  br label %{self._labels[successor]}"

    def variable(self, op: llvm.Global, linkage: str) -> str:
        type = op.global_type
        try:
            contents = initializer_text(op.value, type) if op.value else type_text(type)
            alignment = op.alignment or layout_of(type).alignment
        except ir.Error as error:
            raise ir.Error(error.message, op.loc) from None
        if op.initializer.first:
            contents = Initializer(self.value).typed(op.initializer.entry.terminator.operands[0])
        elif op.value is None and linkage not in ("external", "extern_weak"):
            contents += " zeroinitializer"
        words = [
            linkage * (linkage != "external" or not is_definition(op)),
            "thread_local" * op.thread_local,
            f"addrspace({op.addr_space})" * bool(op.addr_space),
            "constant" if op.constant else "global",
        ]
        head = " ".join(filter(None, words))
        return f"{self.symbol(op.sym_name)} = {head} {contents}, align {alignment}"


def _loop_depth(body: ir.Region, order: list[ir.Block]) -> int:
    """Estimate the deepest loop nesting from the layout of the blocks.

    `order` is the reverse postorder, which identifies the back edges.
    """
    ranks = {block: rank for rank, block in enumerate(order)}
    places = {block: place for place, block in enumerate(body.blocks)}
    changes = [0] * (len(places) + 1)
    for header, rank in ranks.items():
        latches = [places[block] for block in header.predecessors if ranks.get(block, -1) >= rank]
        if (end := max(latches, default=-1)) >= places[header]:
            changes[places[header]] += 1
            changes[end + 1] -= 1
    return max(accumulate(changes))


def _needs_own_block(op: ir.Op, index: int) -> bool:
    """Return whether to split an edge, since a phi cannot distinguish two edges from one block."""
    successor = op.successors[index]
    return (
        bool(successor.arguments)
        and not successor.has_one_use
        and op.successors.count(successor) > 1
    )
