"""The passes that only describe the IR, on standard error."""

import sys
from collections import Counter
from itertools import pairwise

from lamina import ir
from lamina.rewrite import define_pass
from lamina.text import print_op


@define_pass("print-ir")
def print_ir(root: ir.Op, *, label: str = "") -> None:
    """Print the IR to standard error."""
    print(f"// -----// IR Dump {f'{label} ' * bool(label)}//----- //", file=sys.stderr)
    print(print_op(root).rstrip("\n"), file=sys.stderr)


@define_pass("print-op-stats")
def print_counts(root: ir.Op, *, json: bool = False) -> None:
    """Print to standard error how many ops of each name there are."""
    counts = dict(sorted(Counter(op.name for op in root.walk()).items()))
    if json:
        from json import dumps

        print(dumps(counts, indent=2, separators=(",", " : ")), file=sys.stderr)
        return
    rows = [(*name.partition("."), count) for name, count in counts.items()]
    left, right = (max(len(str(row[column])) for row in rows) for column in (0, 2))
    lines = (f"  {x:>{left}}{dot}{name:<{right}} , {count}" for x, dot, name, count in rows)
    print("Operations encountered:", "-" * 23, *lines, sep="\n", file=sys.stderr)


@define_pass("view-op-graph")
def print_graph(
    root: ir.Op,
    *,
    max_label_len: int = 20,
    print_attrs: bool = True,
    print_control_flow_edges: bool = False,
    print_data_flow_edges: bool = True,
    print_result_types: bool = True,
) -> None:
    """Print the ops to standard error as a Graphviz graph, with each region as a cluster."""
    nodes, lines = dict[ir.Op | ir.Value, str](), ["digraph G {", "node [shape = box];"]

    def short(term: object) -> str:
        return (text := str(term))[:max_label_len] + "..." * (len(text) > max_label_len)

    def add_node(item: ir.Op | ir.Value, *rows: str) -> None:
        label = "\\n".join(row.replace("\\", "\\\\").replace('"', '\\"') for row in rows)
        lines.append(f'{nodes.setdefault(item, f"v{len(nodes)}")} [label = "{label}"];')

    def add_op(op: ir.Op) -> None:
        lines.extend([f"subgraph cluster_{len(lines)} {{"] * bool(op.regions))
        types = [*map(short, op.result_types)] * print_result_types
        attrs = [f"{key}: {short(x)}" for key, x in sorted(op.attrs.items())] * print_attrs
        add_node(op, op.name, *types, *attrs)
        for block in (block for region in op.regions for block in region.blocks):
            for value in block.arguments:
                add_node(
                    value, f"argument {value.index}", *[short(value.type)] * print_result_types
                )
            for inner in block.ops:
                add_op(inner)
        lines.extend("}" * bool(op.regions))

    add_op(root)
    for op in root.walk():
        sources = (nodes.get(x.op or x) for x in op.operands) if print_data_flow_edges else ()
        lines += (f"{source} -> {nodes[op]};" for source in sources if source)
        blocks = [x for region in op.regions for x in region.blocks] * print_control_flow_edges
        steps = [pair for block in blocks for pair in pairwise(block.ops)]
        steps += [(x.terminator, y.ops[0]) for x in blocks for y in x.successors]
        lines += (f"{nodes[first]} -> {nodes[second]} [style = dashed];" for first, second in steps)
    print(*lines, "}", sep="\n", file=sys.stderr)
