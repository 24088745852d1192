"""The public interface for building IR, declaring dialects, and writing rules and passes."""

from os import PathLike

from lamina import plugins, rewrite
from lamina.analysis import verifier
from lamina.api import module as modules
from lamina.api.module import Module
from lamina.dialects import arith, builtin, func, linalg, math, memref, scf, tensor
from lamina.driver.catalog import announce_builtin_passes
from lamina.ir import (
    DYNAMIC,
    F32,
    F64,
    I1,
    I32,
    I64,
    INDEX,
    AffineMap,
    Attempt,
    Attribute,
    Block,
    Builder,
    MemRefType,
    Op,
    Refusal,
    Region,
    Show,
    TensorType,
    Type,
    Value,
    VectorType,
    affine_dims,
    element_type,
    new_body,
)
from lamina.rewrite import (
    Converter,
    Outcome,
    Rewriter,
    RuleSet,
    TypeConverter,
    apply_greedily,
    convert,
    define_pass,
    parse_pipeline,
    run_pipeline,
)
from lamina.spec import (
    FLOAT_LIKE,
    INTEGER_LIKE,
    MEMREF,
    READ,
    TENSOR,
    WRITE,
    Body,
    Commutative,
    Const,
    Constraint,
    Derived,
    Flag,
    Folded,
    OpDef,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProp,
    Prop,
    Pure,
    Result,
    Results,
    Same,
    Scalar,
    Terminator,
    Var,
    constant,
    kinds,
    registry,
)
from lamina.spec.registry import op_class
from lamina.text import (
    AttributeParser,
    DialectAttr,
    DialectType,
    parse_attribute,
    parse_type,
    print_op,
    raised_recursion_limit,
)

__all__ = [
    "DYNAMIC",
    "F32",
    "F64",
    "FLOAT_LIKE",
    "I1",
    "I32",
    "I64",
    "INDEX",
    "INTEGER_LIKE",
    "MEMREF",
    "READ",
    "TENSOR",
    "WRITE",
    "AffineMap",
    "Attempt",
    "Attribute",
    "AttributeParser",
    "Block",
    "Body",
    "Builder",
    "Commutative",
    "Const",
    "Constraint",
    "Converter",
    "Derived",
    "DialectAttr",
    "DialectType",
    "Flag",
    "Folded",
    "MemRefType",
    "Op",
    "OpDef",
    "Operand",
    "Operands",
    "OptionalOperand",
    "OptionalProp",
    "Outcome",
    "Prop",
    "Pure",
    "Refusal",
    "Region",
    "Result",
    "Results",
    "Rewriter",
    "RuleSet",
    "Same",
    "Scalar",
    "Show",
    "TensorType",
    "Terminator",
    "Type",
    "TypeConverter",
    "Value",
    "Var",
    "VectorType",
    "affine_dims",
    "apply_greedily",
    "arith",
    "canonical_rules",
    "constant",
    "convert",
    "define_pass",
    "element_type",
    "func",
    "kinds",
    "linalg",
    "math",
    "memref",
    "new_body",
    "new_module",
    "op_class",
    "parse_attribute",
    "parse_ir",
    "parse_type",
    "print_ir",
    "register_lowering",
    "run_passes",
    "run_schedule",
    "scf",
    "tensor",
]

announce_builtin_passes()


def new_module() -> Op:
    """An empty `builtin.module`."""
    return builtin.Module(body=new_body())


def parse_ir(source: str | PathLike[str] | Module) -> Op:
    """As `lamina.parse`, but gives the verified module as IR to edit. A `Module` is copied."""
    return modules.read(source)


@raised_recursion_limit()
def print_ir(op: Op, *, generic: bool = False) -> str:
    """The text of an op, which `lamina.compile` takes. Custom form is verified first."""
    if not generic:
        verifier.verify(op)
    return print_op(op, generic=generic)


@raised_recursion_limit()
def run_passes(op: Op, pipeline: str) -> None:
    """Runs passes, as in "cse, func.func(canonicalize)". One that fails is undone, and raises."""
    verifier.verify(op)
    run_pipeline(op, parse_pipeline(pipeline))


@raised_recursion_limit()
def run_schedule(op: Op, script: str | PathLike[str] | Module) -> None:
    """Applies the `@__transform_main` of a transform script, all or nothing."""
    # A plug-in seldom needs all that this imports.
    from lamina.schedule.scripts.passes import ScriptModule, apply_schedule

    verifier.verify(op)
    apply_schedule(op, script=ScriptModule(modules.read(script)))


def register_lowering(dialect: str, pipeline: str) -> None:
    """Names the passes that rid a program of a dialect's ops, before it is compiled or run."""
    plugins.LOWERINGS[dialect] = pipeline
    plugins.note_name(dialect)


def canonical_rules(dialect: str) -> RuleSet:
    """The rules that `canonicalize` applies to a dialect's ops, to which more may be added."""
    if registry.is_builtin(dialect):  # Passes make its ops, whatever a program began with.
        plugins.note_name("")
    return rewrite.canonical_rules(dialect)
