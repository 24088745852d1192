import pytest

from lamina.analysis.verifier import verify
from lamina.interpreter import interpret
from lamina.text import parse_module

#: On one line, so that line `n` of a body is line `n + 1` of its file.
CONSTANTS = " ".join(f"%c{n} = arith.constant {n} : index" for n in range(10)) + (
    " %true = arith.constant true %false = arith.constant false"
    " %zero = arith.constant 0 : i32 %seven = arith.constant 7 : i32"
)


@pytest.fixture
def run():
    """Runs the ops of a @main, which may return %r. Gives that, or else what they print."""

    def run(body, result=None, symbols="", arguments=None, check_leaks=True):
        arguments = arguments or {}
        head = f"func.func @main({', '.join(arguments)}) -> ({result or ''})"
        end = f"return %r : {result}" if result else "return"
        module = parse_module(f"{head} {{ {CONSTANTS}\n{body.strip()}\n{end} }}\n{symbols}")
        verify(module)
        printed = []
        results = interpret(
            module, "main", list(arguments.values()), write=printed.append, check_leaks=check_leaks
        )
        return results[0] if result else "".join(printed)

    return run
