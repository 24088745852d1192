"""The ops that apply passes, transform loops and bufferize."""

from lamina import ir
from lamina.dialects.transform.base import (
    SIGNATURE,
    Consuming,
    InPlace,
    Replacing,
    Targeted,
    switch,
)
from lamina.dialects.transform.types import OPS, PARAMS
from lamina.spec import Flag, Operands, OptionalProp, Prop, Result, Results, kinds
from lamina.text import AttributeParser, DialectAttr, Parser, Printer, Ref

_FACTOR = kinds.I64.where("a positive integer", lambda factor: factor > 0)


class AppliedTo(InPlace):
    syntax = "`to` $target attr-dict `:` type($target)"


class ApplyCSE(AppliedTo, name="transform.apply_cse"):
    pass


class ApplyDCE(AppliedTo, name="transform.apply_dce"):
    pass


class ApplyLICM(AppliedTo, name="transform.apply_licm"):
    pass


class ParamOperand(DialectAttr, name="transform.param_operand"):
    """Among a pass's options, stands for one of the op's parameters."""

    index: int

    @classmethod
    def parse_body(cls, p: AttributeParser) -> "ParamOperand":
        p.expect("<", "index", "=")
        index = p.attribute_of(ir.IntegerAttr).value
        p.expect(">")
        return cls(index)

    def body(self, show: ir.Show) -> str:
        return f"<index = {self.index} : i64>"


class ApplyRegisteredPass(Replacing, name="transform.apply_registered_pass"):
    pass_name = Prop(kinds.STRING)
    options = Prop(kinds.DICTIONARY, ir.DictAttr(()), stored=False)
    dynamic_options = Operands(PARAMS)
    syntax = (
        "$pass_name (`with` `options` `=` custom<options>($options, $dynamic_options)^)?"
        f" `to` $target {SIGNATURE}"
    )

    @classmethod
    def parse_options(cls, p: Parser) -> tuple[ir.DictAttr, list[Ref]]:
        params: list[Ref] = []

        def value() -> ir.Attribute:
            if p.token == "[":
                return ir.ArrayAttr(tuple(p.nested(lambda: p.delimited("[", value))))
            if not p.at_operand:
                return p.attribute()
            params.append(p.operand())
            return ParamOperand(len(params) - 1)

        def option() -> tuple[str, ir.Attribute]:
            key = p.name()
            p.expect("=")
            return key, value()

        return ir.DictAttr.of(dict(p.delimited("{", option))), params

    def print_options(self, p: Printer) -> None:
        def text(value: ir.Attribute) -> str:
            if isinstance(value, ir.ArrayAttr):
                return f"[{', '.join(map(text, value.elements))}]"
            if isinstance(value, ParamOperand):
                return p.value(self.dynamic_options[value.index])
            return p.show(value)

        entries = (f"{ir.quote(key)} = {text(value)}" for key, value in self.options.entries)
        p.write(f"{{{', '.join(entries)}}}")

    def verify(self) -> None:
        used = {term.index for term in self.options.walk() if isinstance(term, ParamOperand)}
        self.require(used == set(range(len(self.dynamic_options))), "must use each parameter")


class HoistSubsets(InPlace, name="transform.loop.hoist_loop_invariant_subsets"):
    pass


class Unroll(Consuming, name="transform.loop.unroll"):
    factor = Prop(_FACTOR)
    syntax = InPlace.syntax


class Peel(Consuming, name="transform.loop.peel"):
    peel_front, fail_if_already_divisible = switch(), switch()
    peeled_loop, remainder_loop = Result(OPS), Result(OPS)


class Coalesce(Replacing, name="transform.loop.coalesce"):
    pass


class PromoteIfOneIteration(Consuming, name="transform.loop.promote_if_one_iteration"):
    syntax = InPlace.syntax


class ForallToFor(Consuming, name="transform.loop.forall_to_for"):
    loops = Results(OPS)


class ForallToParallel(Replacing, name="transform.loop.forall_to_parallel"):
    pass


class Outline(Consuming, name="transform.loop.outline"):
    func_name = Prop(kinds.STRING)
    function, call = Result(OPS), Result(OPS)


class TakeAssumedBranch(Targeted, name="transform.scf.take_assumed_branch"):
    take_else_branch = Flag()
    syntax = f"$target (`take_else_branch` $take_else_branch^)? {SIGNATURE}"


class OneShotBufferize(Replacing, name="transform.bufferization.one_shot_bufferize"):
    function_boundary_type_conversion = OptionalProp(
        kinds.Keywords("InferLayoutMap", "IdentityLayoutMap", "FullyDynamicLayoutMap", type=ir.I32)
    )
    allow_return_allocs_from_loops, allow_unknown_ops = switch(), switch()
    bufferize_function_boundaries = switch()
    inert = {"allow_return_allocs_from_loops": "a loop may always yield a new buffer"}
    memcpy_op = Prop(kinds.STRING, "memref.copy", stored=False)
    syntax = f"(`layout` `{{` $function_boundary_type_conversion^ `}}`)? $target {SIGNATURE}"


class BufferLoopHoisting(InPlace, name="transform.bufferization.buffer_loop_hoisting"):
    pass


class EliminateEmptyTensors(InPlace, name="transform.bufferization.eliminate_empty_tensors"):
    pass


class EmptyToAllocTensor(Replacing, name="transform.bufferization.empty_tensor_to_alloc_tensor"):
    pass
