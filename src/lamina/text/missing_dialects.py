"""What to say of a dialect that Lamina lacks."""

from lamina.ir.errors import suggestion
from lamina.spec import registry

_FROM_STABLEHLO = "`stablehlo-opt --stablehlo-legalize-to-linalg`"
_TO_LINALG = {
    "torch": (
        "`torch-mlir-opt --torch-backend-to-linalg-on-tensors-backend-pipeline`, "
        "or export it with output_type='linalg-on-tensors'"
    ),
    "stablehlo": _FROM_STABLEHLO,
    "chlo": "`stablehlo-opt --chlo-legalize-to-stablehlo --stablehlo-legalize-to-linalg`",
    "vhlo": "`stablehlo-opt --vhlo-legalize-to-stablehlo --stablehlo-legalize-to-linalg`",
    "mhlo": f"`mlir-hlo-opt --hlo-legalize-to-stablehlo`, then {_FROM_STABLEHLO}",
    "tosa": (
        "`mlir-opt --pass-pipeline='builtin.module(func.func(tosa-to-linalg-named,"
        "tosa-to-linalg,tosa-to-arith,tosa-to-tensor,tosa-to-scf,canonicalize))'`"
    ),
}


def missing_dialect_message(dialect: str, name: str) -> str:
    message = f"'{name}' is of the dialect '{dialect}', which Lamina does not have"
    if dialect in _TO_LINALG:
        return f"{message}; first lower the program to linalg with {_TO_LINALG[dialect]}"
    return message + (
        suggestion(dialect, registry.dialect_names())
        or " (a plug-in can add it, and lamina-opt keeps its generic form as it is "
        "with -allow-unregistered-dialect)"
    )
