"""The custom calls that JAX emits for CPUs: LAPACK, dynamic shapes and annotations."""

import re
from functools import partial
from typing import Any

from lamina import ir
from lamina.build import linear_algebra
from lamina.build.control import check
from lamina.build.functions import erf, tan
from lamina.build.scope import unsupported
from lamina.build.tensors import Tensor
from lamina.build.windows import Window
from lamina.frontends.stablehlo.products import cholesky, triangular_solve
from lamina.frontends.stablehlo.randomness import random_bits
from lamina.frontends.stablehlo.reductions import Sliding, reduce_window, top_k
from lamina.frontends.stablehlo.translator import Translator, lowers, result_type

_ANNOTATIONS = (
    "Sharding",
    "annotate_device_placement",
    "LayoutConstraint",
    "xla.sdy.FuncResultSharding",
)
_TRANSPOSITIONS = {"N": "NO_TRANSPOSE", "T": "TRANSPOSE", "C": "ADJOINT"}


def _option(op: ir.Op, name: str) -> Any:
    given = (
        op.attrs.get(key) for key in ("mhlo.backend_config", "backend_config", "mhlo.attributes")
    )
    options: Any = next((each.mapping for each in given if isinstance(each, ir.DictAttr)), {})
    return options[name].value


def _lapack(op: ir.Op, routine: str, a: Tensor, *others: Tensor) -> list[Tensor] | None:
    def letter(name: str) -> str:
        return chr(_option(op, name))

    if routine == "getrf":
        return linear_algebra.lu(a)
    if routine == "potrf":
        return cholesky(a, letter("uplo") == "L")
    if routine != "trsm":
        return None
    flags = letter("side") == "L", letter("uplo") == "L", letter("diag") == "U"
    x = triangular_solve(a, others[0], *flags, _TRANSPOSITIONS[letter("trans_x")])
    return [x * others[1] if others[1:] else x]


def _dynamic_window(t: Translator, op: Any, operands: tuple[Tensor, ...]) -> list[Tensor]:
    count, (reducer,) = len(op.results), op.attrs["called_computations"].elements
    sizes, strides, base_dilations, dilations, padding = map(t.sizes, operands[2 * count :])
    steps: Any = strides, dilations
    if not all(isinstance(n, int) for row in steps for n in row):
        raise unsupported("the strides and the dilations of a window must be static")
    sliding = Sliding(
        sizes, Window(steps[0], steps[1], padding[::2], padding[1::2]), base_dilations
    )
    combine = partial(t.call, op, reducer.root)
    return reduce_window(combine, operands[:count], operands[count : 2 * count], sliding, False)


@lowers("custom_call")
def _custom_call(t: Translator, op: Any, *operands: Tensor) -> list[Tensor]:
    match name := op.call_target_name:
        case _ if name in _ANNOTATIONS:
            return [*operands]
        case "shape_assertion":
            # Drop the message's trailing details. Placeholders such as {0} stand for sizes.
            message = re.split(
                r" (?:Using the following|Obtained|Please see)", op.attrs["error_message"].value
            )[0]
            check(operands[0], re.sub(r"\{\d+\}", "?", message), "sizes")
            return []
        case "stablehlo.dynamic_reduce_window":
            return _dynamic_window(t, op, operands)
        case "stablehlo.dynamic_top_k" | "mhlo.topk":
            return top_k(operands[0], t.sizes(operands[1])[0] if operands[1:] else _option(op, "k"))
        case "stablehlo.dynamic_rng_bit_generator":
            shape, dtype = t.shape(op, operands[1], 1), result_type(op, 1).element_type
            return random_bits(op.attrs["rng_algorithm"].value, operands[0], shape, dtype)
        case "mhlo.erf" | "mhlo.tan":
            return [(erf if name == "mhlo.erf" else tan)(*operands)]
    routine = re.fullmatch(r"lapack_[sdcz](\w+)_ffi", name)
    if routine and (
        results := _lapack(op, routine[1], *operands[: 3 if routine[1] == "trsm" else 1])
    ):
        return results
    raise unsupported(f"Lamina does not know the target @{name}")
