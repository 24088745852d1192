"""`sparse_tensor.push_back` and `sort`, which work on a program's own buffers."""

from collections.abc import Callable

from lamina import ir
from lamina.build.code import Code
from lamina.build.terms import Term
from lamina.dialects import arith, memref, sparse_tensor
from lamina.transforms.sparse.arrays import Array

#: Emits a test of whether one row sorts before another, given their indices.
Precedes = Callable[[Term, Term], Term]
#: The depth of quicksort's stack. It always defers the longer part, so the depth is logarithmic.
_MAX_PENDING = 64


def push_back(code: Code, op: sparse_tensor.PushBack) -> list[ir.Value]:
    """Lower `sparse_tensor.push_back`. A full buffer doubles until it is large enough."""
    start, count = code.term(op.cur_size), code.term(op.n or 1)
    end, buffer = start + count, code.variable(op.in_buffer)
    code.require((start > -1) & (count > -1) & (start <= end), "a size or a count is out of range")
    array = Array(code, op.in_buffer)
    assert isinstance(array.type, ir.MemRefType)
    if op.inbounds or array.type.is_static or array.type.layout:
        code.require(end <= array.length, "the buffer is full, and cannot grow")
    else:
        with code.when(array.length < end):
            capacity = code.variable(array.length.max(1))
            with code.repeat(lambda: capacity.value.is_index_of(end)):
                capacity.set(capacity.value * 2)
            buffer.set(code(memref.Realloc(op.in_buffer, capacity.value.value, result=array.type)))
    with code.count(start, end) as at:
        Array(code, buffer.value.value)[at] = op.value
    return [buffer.value.value, end.value]


def _swap(order: Array, left: Term, right: Term) -> None:
    order[left], order[right] = order[right], order[left]


def _heap_sort(order: Array, precedes: Precedes) -> None:
    """Emit a heapsort. One loop both builds and drains the heap, so sifting is emitted once."""
    code = order.code
    unbuilt, size = code.variable(order.length // 2), code.variable(order.length)
    with code.repeat(lambda: size.value > 1):
        with code.when(unbuilt.value.equals(0)):
            size.add(-1)
            _swap(order, code.term(0), size.value)
        unbuilt.set((unbuilt.value - 1).max(0))
        parent = code.variable(unbuilt.value)
        with code.repeat(lambda: parent.value * 2 + 1 < size.value):
            left = parent.value * 2 + 1
            right = (left + 1).min(size.value - 1)
            child = precedes(order[left], order[right]).choose(right, left)
            with code.when(sinks := precedes(order[parent.value], order[child])):
                _swap(order, parent.value, child)
            parent.set(sinks.choose(child, size.value))


def _partition(order: Array, precedes: Precedes, start: Term, end: Term) -> Term:
    """Partition a range around the median of three rows, and return the upper part's start."""
    code, middle, last = order.code, (start + end) // 2, end - 1
    for low, high in ((start, middle), (middle, last), (start, middle)):
        with code.when(precedes(order[high], order[low])):
            _swap(order, low, high)
    pivot, up, down = order[middle], code.variable(start), code.variable(last)
    goes_on = code.variable(True)
    with code.repeat(lambda: goes_on.value):
        with code.repeat(lambda: precedes(order[up.value], pivot)):
            up.add(1)
        with code.repeat(lambda: precedes(pivot, order[down.value])):
            down.add(-1)
        goes_on.set(up.value < down.value)
        with code.when(goes_on.value):
            _swap(order, up.value, down.value)
            with code.when(~precedes(order[up.value], order[down.value])):
                up.add(1)
                down.add(-1)
    return down.value + 1


def _quick_sort(order: Array, precedes: Precedes) -> None:
    code = order.code
    pending, count = Array.new(code, [_MAX_PENDING, 2], ir.INDEX), code.variable(1)
    pending[0, 0], pending[0, 1] = 0, order.length
    with code.repeat(lambda: count.value > 0):
        count.add(-1)
        start, end = (code.variable(pending[count.value, side]) for side in (0, 1))
        with code.repeat(lambda: end.value - start.value > 1):
            low, high = start.value, end.value
            cut = _partition(order, precedes, low, high).min(high - 1)
            is_short = cut - low < high - cut
            pending[count.value, 0] = is_short.choose(cut, low)
            pending[count.value, 1] = is_short.choose(high, cut)
            count.add(1)
            start.set(is_short.choose(low, cut))
            end.set(is_short.choose(cut, high))


def _permute(array: Array, order: Array, width: int) -> None:
    code = array.code
    moved = Array.line(code, order.length * width, array.element_type)
    with code.count(0, order.length) as row, code.count(0, width) as column:
        moved[row * width + column] = array[order[row] * width + column]
    with code.count(0, moved.length) as at:
        array[at] = moved[at]


def sort(code: Code, op: sparse_tensor.Sort) -> list[ir.Value]:
    """Lower `sparse_tensor.sort`: sort the row indices by unsigned keys, then permute the rows.

    The stable and hybrid algorithms are a heapsort that breaks ties by the original row index.
    """
    total, width = code.term(op.n), op.row_length
    rows, *others = (Array(code, buffer) for buffer in op.operands[1:])
    room = [rows.length // width, *(array.length for array in others)]
    code.require(code.all(total.is_index_of(n + 1) for n in room), "a buffer is too short to sort")
    is_stable = op.algorithm not in ("quick_sort", "heap_sort")

    def precedes(left: Term, right: Term) -> Term:
        result = left < right if is_stable else code.term(False)
        for column in reversed(op.perm_map.positions):
            keys = [rows[row * width + (column or 0)].value for row in (left, right)]
            result = code(arith.CmpI("ult", *keys)) | (code(arith.CmpI("eq", *keys)) & result)
        return result

    order = Array.line(code, total)
    with code.count(0, total) as at:
        order[at] = at
    (_quick_sort if op.algorithm == "quick_sort" else _heap_sort)(order, precedes)
    _permute(rows, order, width)
    for array in others:
        _permute(array, order, 1)
    return []
