"""What to say of a dialect that Lamina lacks."""

from lamina.ir.errors import suggestion
from lamina.spec import registry

_ADVICE = {
    "torch": "give Lamina the PyTorch model itself, or export it with 'linalg-on-tensors'",
    "vhlo": "first convert it with `stablehlo-opt --vhlo-legalize-to-stablehlo`",
    "mhlo": "first convert it with `mlir-hlo-opt --hlo-legalize-to-stablehlo`",
}


def missing_dialect_message(dialect: str, name: str) -> str:
    message = f"'{name}' is of the dialect '{dialect}', which Lamina does not have"
    if dialect in _ADVICE:
        return f"{message}; {_ADVICE[dialect]}"
    return message + (
        suggestion(dialect, registry.dialect_names())
        or " (a plug-in can add it, and lamina-opt keeps its generic form as it is "
        "with -allow-unregistered-dialect)"
    )
