"""The enumerations of sparse_tensor's ops."""

from lamina import ir
from lamina.text import EnumAttr


class _Keyword(EnumAttr):
    bracketed = False

    def body(self, show: ir.Show) -> str:
        return f" {self.value}"  # MLIR prints this space in an op's syntax too.


class SortAlgorithm(_Keyword, name="sparse_tensor.SparseTensorSortAlgorithm"):
    cases = ("hybrid_quick_sort", "insertion_sort_stable", "quick_sort", "heap_sort")


class Direction(_Keyword, name="sparse_tensor.CrdTransDirection"):
    cases = ("dim_to_lvl", "lvl_to_dim")


class SpecifierKind(_Keyword, name="sparse_tensor.kind"):
    cases = ("lvl_sz", "pos_mem_sz", "crd_mem_sz", "val_mem_sz", "dim_offset", "dim_stride")
