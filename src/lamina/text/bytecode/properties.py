"""The order and the form in which MLIR 22 stores each op's inherent attributes."""

from functools import cache
from typing import Literal

from lamina.spec import OpDef, registry

Form = Literal["required", "optional", "number", "bool"]
_ALIASING = "access_groups? alias_scopes? noalias_scopes? tbaa?"
_CALL_ATTRS = "arg_attrs? res_attrs?"
_BUNDLES = "op_bundle_sizes op_bundle_tags?"
_INLINING = "convergent? inline_hint? memory_effects? will_return?"
#: Where MLIR departs from the op's declaration here. After a name, `?` marks an optional attribute,
#: `#` a plain number, `!` a plain bool, and `-` an attribute that is stored with the other ones.
_DEPARTURES = {
    "affine.linearize_index": "disjoint!",
    "gpu.binary gpu.module llvm.mlir.global tosa.variable": "sym_visibility-",
    "gpu.func": "gpu.kernel- sym_name- sym_visibility-",
    "gpu.func gpu.launch": "workgroup_attributions-",
    "linalg.elementwise": "indexing_maps?",
    "llvm.add llvm.mul llvm.shl llvm.sub llvm.trunc": "overflowFlags#",
    "llvm.alloca": "inalloca?",
    "llvm.atomicrmw llvm.cmpxchg": _ALIASING,
    "llvm.br llvm.cond_br": "loop_annotation?",
    "llvm.call": f"{_ALIASING} {_BUNDLES} {_INLINING} always_inline? no_inline? no_unwind?",
    "llvm.call_intrinsic": f"{_CALL_ATTRS} {_BUNDLES}",
    "llvm.func": f"""{_INLINING} comdat? denormal_fp_math? denormal_fp_math_f32? fp_contract?
        frame_pointer? function_entry_count? garbageCollector? instrument_function_entry?
        instrument_function_exit? intel_reqd_sub_group_size? no_infs_fp_math? no_nans_fp_math?
        no_signed_zeros_fp_math? optimize_none? personality? prefer_vector_width?
        reciprocal_estimates? reqd_work_group_size? target_cpu? target_features? tune_cpu?
        uwtable_kind? vec_type_hint? vscale_range? work_group_size_hint?""",
    "llvm.getelementptr": "noWrapFlags#",
    "llvm.intr.assume": _BUNDLES,
    "llvm.intr.masked.compressstore llvm.intr.masked.expandload": _CALL_ATTRS,
    "llvm.intr.masked.load": "nontemporal?",
    "llvm.intr.memcpy llvm.intr.memmove llvm.intr.memset": f"{_ALIASING} {_CALL_ATTRS}",
    "llvm.inttoptr llvm.load": "dereferenceable?",
    "llvm.load llvm.store": f"{_ALIASING} invariantGroup?",
    "llvm.mlir.global": "comdat? dbg_exprs? externally_initialized? linkage target_specific_attrs?",
    "llvm.switch": "branch_weights?",
    "omp.declare_reduction": "byref_element_type? sym_visibility-",
    "omp.loop_nest": "tile_sizes?",
    "omp.parallel omp.wsloop": "private_needs_barrier? private_syms? reduction_mod?",
    "omp.parallel": "proc_bind_kind? reduction_byref? reduction_syms?",
    "omp.wsloop": """linear_var_types? nowait? order? order_mod? ordered? schedule_kind?
        schedule_mod? schedule_simd?""",
    "transform.apply_patterns": "max_iterations? max_num_rewrites?",
    "transform.bufferization.one_shot_bufferize": """check_parallel_regions? dump_alias_sets?
        print_conflicts? test_analysis_only?""",
    "transform.structured.pad": "transpose_paddings?",
    "transform.structured.promote": "mapping?",
    "transform.get_operand transform.get_result": "raw_position_list",
    "transform.include": _CALL_ATTRS,
}
_FORMS: dict[str, Form | None] = {"?": "optional", "#": "number", "!": "bool", "-": None}


@cache
def layout_of(name: str) -> dict[str, Form]:
    """Attributes come first, by name. The sizes of operand segments, if any, follow all these."""
    cls = registry.op_class(name)
    assert issubclass(cls, OpDef)
    props = cls.schema.props.items()
    forms: dict[str, Form | None] = {
        k: "required" if x.is_required else "optional" for k, x in props
    }
    for names, departures in _DEPARTURES.items():
        for word in departures.split() if cls.name in names.split() else ():
            forms[word.rstrip("?#!-")] = _FORMS.get(word[-1], "required")
    order = sorted(forms, key=lambda key: (forms[key] in ("number", "bool"), key))
    return {key: form for key in order if (form := forms[key])}
