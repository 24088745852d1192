"""The ops that find, test and combine handles and parameters."""

from lamina import ir
from lamina.dialects.transform.base import (
    SIGNATURE,
    InPlace,
    Positions,
    Targeted,
    TransformOp,
    numbers,
    switch,
)
from lamina.dialects.transform.types import ANYTHING, OPS, PARAMS, VALUES
from lamina.spec import (
    Derived,
    Flag,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProp,
    Prop,
    Result,
    Results,
    Same,
    kinds,
)

_NAMES = kinds.array_of(kinds.STRING)


class Match(Targeted, name="transform.structured.match"):
    """The ops in the target, itself included, that meet every condition given."""

    ops = OptionalProp(_NAMES)
    interface = OptionalProp(
        kinds.Keywords("LinalgOp", "TilingInterface", "LoopLikeInterface", type=ir.I32)
    )
    op_attrs = OptionalProp(kinds.DICTIONARY)
    filter_result_type = OptionalProp(kinds.type_of())
    filter_operand_types = OptionalProp(kinds.array_of(kinds.type_of()))
    matched = Result(OPS)
    syntax = (
        "(`ops` `{` $ops^ `}`)? (`interface` `{` $interface^ `}`)? (`attributes` $op_attrs^)?"
        " (`filter_result_type` `=` $filter_result_type^)?"
        f" (`filter_operand_types` `=` $filter_operand_types^)? `in` $target {SIGNATURE}"
    )


class Select(Targeted, name="transform.select"):
    op_name = Prop(kinds.STRING)
    selected = Result(OPS)
    syntax = f"$op_name `in` $target {SIGNATURE}"


class Cast(Targeted, name="transform.cast"):
    output = Result(OPS)
    syntax = "$target attr-dict `:` type($target) `to` type($output)"


class GetParentOp(Targeted, name="transform.get_parent_op"):
    isolated_from_above = Flag()
    allow_empty_results = Flag()
    op_name = OptionalProp(kinds.STRING)
    deduplicate = Flag()
    nth_parent = Prop(kinds.I64.where("a positive integer", lambda n: n > 0), 1)
    found = Result(OPS)


class GetProducerOfOperand(Targeted, name="transform.get_producer_of_operand"):
    operand_number = Prop(kinds.I64)
    producer = Result(OPS)
    syntax = f"$target `[` $operand_number `]` {SIGNATURE}"


class GetConsumersOfResult(Targeted, name="transform.get_consumers_of_result"):
    result_number = Prop(kinds.I64)
    consumers = Result(OPS)
    syntax = f"$target `[` $result_number `]` {SIGNATURE}"


class GetDefiningOp(TransformOp, name="transform.get_defining_op"):
    target = Operand(VALUES)
    found = Result(OPS)
    syntax = f"$target {SIGNATURE}"


class GetValues(Targeted, Positions):
    """`[0, -1]`, `[all]` or `[except(0)]` of each target's operands or results."""

    raw_position_list = numbers()
    is_inverted = Flag()
    is_all = Flag()
    found = Result(VALUES)
    syntax = (
        f"$target `[` custom<positions>($raw_position_list, $is_inverted, $is_all) `]` {SIGNATURE}"
    )


class GetOperand(GetValues, name="transform.get_operand"):
    pass


class GetResult(GetValues, name="transform.get_result"):
    pass


class GetType(TransformOp, name="transform.get_type"):
    value = Operand(VALUES)
    elemental = Flag()
    type_param = Result(PARAMS)
    syntax = f"(`elemental` $elemental^)? $value {SIGNATURE}"


_MERGED, _COMPARED = Same(ANYTHING), Same(PARAMS)


class MergeHandles(TransformOp, name="transform.merge_handles"):
    handles = Operands(_MERGED)
    deduplicate = Flag()
    merged = Result(_MERGED)
    syntax = "(`deduplicate` $deduplicate^)? $handles attr-dict `:` type($merged)"


class SplitHandle(TransformOp, name="transform.split_handle"):
    handle = Operand(ANYTHING)
    pass_through_empty_handle = switch(True)
    fail_on_payload_too_small = switch(True)
    overflow_result = OptionalProp(kinds.I64)
    parts = Results(ANYTHING)
    syntax = f"$handle {SIGNATURE}"

    def verify(self) -> None:
        overflow = self.overflow_result
        self.require(overflow is None or 0 <= overflow < len(self.parts), "has no such result")


class Replicate(TransformOp, name="transform.replicate"):
    pattern = Operand(OPS)
    handles = Operands(ANYTHING)
    replicated = Results(Derived(tuple, "handles"))
    syntax = "`num` `(` $pattern `)` $handles attr-dict `:` type($pattern) `,` type($handles)"


class NumAssociations(TransformOp, name="transform.num_associations"):
    handle = Operand(ANYTHING)
    num = Result(PARAMS)
    syntax = f"$handle {SIGNATURE}"


class ParamConstant(TransformOp, name="transform.param.constant"):
    value = Prop(kinds.ANY)
    param = Result(PARAMS)
    syntax = "$value attr-dict `->` type($param)"


class MatchOperationName(InPlace, name="transform.match.operation_name"):
    op_names = Prop(_NAMES)
    syntax = "$target $op_names attr-dict `:` type($target)"


class MatchOperationEmpty(InPlace, name="transform.match.operation_empty"):
    pass


class MatchParamCmpI(TransformOp, name="transform.match.param.cmpi"):
    param, reference = Operand(_COMPARED), Operand(_COMPARED)
    predicate = Prop(kinds.Keywords("eq", "ne", "lt", "le", "gt", "ge", type=ir.I32))
    syntax = "$predicate $param `,` $reference attr-dict `:` type($param)"


class Annotate(Targeted, name="transform.annotate"):
    key = Prop(kinds.STRING, key="name")
    param = OptionalOperand(PARAMS)
    syntax = "$target $key attr-dict (`=` $param^)? `:` type($target) (`,` type($param)^)?"


class Verify(InPlace, name="transform.verify"):
    pass


class Print(TransformOp, name="transform.print"):
    target = OptionalOperand(OPS)
    title = OptionalProp(kinds.STRING, key="name")
    assume_verified, use_local_scope, skip_regions = Flag(), Flag(), Flag()
    inert = {"assume_verified": "the payload is never verified for printing"}
    syntax = "$target attr-dict (`:` type($target)^)?"


class EmitRemarkAt(TransformOp, name="transform.debug.emit_remark_at"):
    at = Operand(OPS | VALUES)
    message = Prop(kinds.STRING)
    syntax = "$at `,` $message attr-dict `:` type($at)"


class EmitParamAsRemark(TransformOp, name="transform.debug.emit_param_as_remark"):
    param = Operand(PARAMS)
    anchor = OptionalOperand(OPS)
    message = OptionalProp(kinds.STRING)
    syntax = (
        "$param (`,` $message^)? (`at` $anchor^)? attr-dict `:` type($param) (`,` type($anchor)^)?"
    )
