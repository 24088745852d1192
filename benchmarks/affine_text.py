"""Writes a Python function of plain loops as affine MLIR, in the way that a C front end would."""

import ast
import inspect
from collections.abc import Callable

_OPERATORS = {ast.Add: "addf", ast.Sub: "subf", ast.Mult: "mulf", ast.Div: "divf"}


class _Writer:
    def __init__(self, types: dict[str, str]) -> None:
        self.types = types
        self.lines: list[str] = []
        self.counters: list[str] = []

    def emit(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def affine(self, expr: ast.expr, counter: str, symbol: str) -> str:
        text = ast.unparse(expr).replace("-", "- ").split()
        return " ".join(
            (counter if word in self.counters else symbol).format(word)
            if word.isidentifier()
            else word
            for word in text
        )

    def bound(self, expr: ast.expr) -> str:
        sizes = [name for name, type in self.types.items() if type == "i32"]
        head = f"({', '.join(self.counters)})[{', '.join(sizes)}]"
        operands = f"({', '.join(f'%{x}' for x in self.counters)})"
        operands += f"[{', '.join(f'%{x}.index' for x in sizes)}]"
        return f"affine_map<{head} -> ({ast.unparse(expr)})>{operands}"

    def place(self, node: ast.expr) -> str:
        if isinstance(node, ast.Name):
            return f"%{node.id}[] : memref<f64>"
        assert isinstance(node, ast.Subscript)
        name, parts = ast.unparse(node.value), getattr(node.slice, "elts", [node.slice])
        subscripts = ", ".join(self.affine(x, "%{}", "symbol(%{}.index)") for x in parts)
        return f"%{name}[{subscripts}] : memref<{self.types[name]}xf64>"

    def value(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(value=float(number)):
                return self.emit(f"arith.constant {number:e} : f64")
            case ast.Name(id=name) if name in self.types:
                return f"%{name}"
            case ast.BinOp(left, op, right):
                operands = f"{self.value(left)}, {self.value(right)}"
                return self.emit(f"arith.{_OPERATORS[type(op)]} {operands} : f64")
            case ast.Call(ast.Name(id=name), [operand]):
                return self.emit(f"math.{name} {self.value(operand)} : f64")
        return self.emit(f"affine.load {self.place(node)}")

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.For(ast.Name(id=counter), ast.Call(args=ends), body):
                start, stop = map(self.bound, [ast.Constant(0), *ends][-2:])
                self.lines.append(f"affine.for %{counter} = {start} to {stop} {{")
                self.counters.append(counter)
                for inner in body:
                    self.statement(inner)
                self.counters.pop()
                self.lines.append("}")
            case ast.AugAssign(target, op, value):
                self.statement(ast.Assign([target], ast.BinOp(target, op, value)))
            case ast.Assign([target], value):
                self.lines.append(f"affine.store {self.value(value)}, {self.place(target)}")


def affine_text(kernel: Callable[..., None]) -> str:
    """Each annotation's value is `"i32"`, `"f64"` or the shape of an array, such as `"8x8"`."""
    function = ast.parse(inspect.getsource(kernel)).body[0]
    assert isinstance(function, ast.FunctionDef)
    writer = _Writer(inspect.get_annotations(kernel))
    signature = ", ".join(
        f"%{name}: {type if type in ('i32', 'f64') else f'memref<{type}xf64>'}"
        for name, type in writer.types.items()
    )
    lines = [f"func.func @{function.name}({signature}) {{"]
    for name in (name for name, type in writer.types.items() if type == "i32"):
        lines.append(f"%{name}.index = arith.index_cast %{name} : i32 to index")
    targets = (node.targets[0] for node in ast.walk(function) if isinstance(node, ast.Assign))
    for name in sorted({target.id for target in targets if isinstance(target, ast.Name)}):
        lines.append(f"%{name} = memref.alloca() : memref<f64>")
    for node in function.body:
        writer.statement(node)
    return "\n".join([*lines, *writer.lines, "return", "}", ""])
