"""Builds a sparse tensor from entries in any order, in time that is linear in their number."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from lamina import ir
from lamina.build.code import Code
from lamina.build.terms import Term
from lamina.dialects import arith
from lamina.dialects.sparse_tensor import Encoding
from lamina.transforms.sparse.arrays import Array
from lamina.transforms.sparse.building import Appender, Part, Producer, build
from lamina.transforms.sparse.storage import Entry, Storage

Merge = Callable[[Term, Term], Term]
#: A pass of the radix sort has about as many buckets as entries, within these powers of two.
_MIN_DIGIT_BITS, _MAX_DIGIT_BITS = 6, 22


def build_sorted(
    code: Code,
    type: ir.Type,
    sizes: Sequence[Term],
    produce: Producer,
    merge: Merge | None,
    *,
    start: Term | None = None,
    most: Term | None = None,
    parts: Term | None = None,
    keeps_order: bool = False,
) -> Storage:
    """Build a sparse tensor from entries that `produce` appends in any order.

    `merge` combines the entries with equal coordinates in order of arrival, beginning with `start`
    if given. With `keeps_order`, which is for an unordered COO, the result lists coordinates in the
    order in which each first arrived.
    """
    if keeps_order and not merge:
        return build(code, type, sizes, produce, most=most, parts=parts)
    target = Storage(code, type, sizes)
    rank = len(target.levels)
    unsorted = Encoding.coo(rank, ordered=False, unique=False)
    log_type = ir.TensorType((ir.DYNAMIC,) * rank, target.type.element_type, unsorted)
    log = build(code, log_type, target.level_sizes, produce, most=most, parts=parts)
    keys, total = list(log.coordinates.values()), log.values.length
    order = _sorted_order(code, keys, total)

    @contextmanager
    def places() -> Iterator[tuple[Term, Entry]]:
        """Loop over the merged entries in sorted order, each with its first arrival's index."""
        at = code.variable(0)
        with code.repeat(lambda: at.value < total):
            first = order[at.value]
            coordinates, value = [key[first] for key in keys], code.variable(log.values[first])
            at.add(1)

            def repeats() -> Term:
                entry = order[at.value]
                return code.all(map(Term.equals, coordinates, [key[entry] for key in keys]))

            if merge:
                value.set(value.value if start is None else merge(start, value.value))
                with code.repeat(lambda: code.guarded(at.value < total, repeats, False)):
                    value.set(merge(value.value, log.values[order[at.value]]))
                    at.add(1)
            yield first, Entry(coordinates, value.value)

    def in_order(appender: Appender, _: Part | None) -> None:
        with places() as (_first, entry):
            appender.append(*entry)

    def as_they_came(appender: Appender, _: Part | None) -> None:
        with code.count(0, total) as at, code.when(is_first[at]):
            appender.append([key[at] for key in keys], log.values[at])

    if not keeps_order:
        return build(code, type, sizes, in_order, most=total)
    is_first = Array.line(code, total, ir.I1).fill()
    with places() as (first, entry):
        is_first[first], log.values[first] = True, entry.value
    return build(code, type, sizes, as_they_came, most=total)


def _sorted_order(code: Code, keys: Sequence[Array], total: Term) -> Array:
    order = Array.line(code, total)
    code.call(_sort_entries, order.value, *(key.value for key in keys))
    return order


def _sort_entries(code: Code, buffer: ir.Value, *levels: ir.Value) -> None:
    order, is_sorted = Array(code, buffer), code.variable(True)
    with code.count(0, order.length) as at:
        order[at] = at
        follows, previous = code.term(True), (at - 1).max(0)
        for key in [Array(code, level) for level in reversed(levels)]:
            left, right = key[previous], key[at]
            follows = (left < right) | (left.equals(right) & follows)
        is_sorted.set(is_sorted.value & follows)
    with code.when(~is_sorted.value):
        for level in reversed(levels):
            code.call(_sort_by_key, buffer, level)


def _sort_by_key(code: Code, buffer: ir.Value, level: ir.Value) -> None:
    """Stably radix-sort entry indices by one level's coordinates. A transpose takes one pass."""
    order, keys = Array(code, buffer), Array(code, level)
    total, largest, is_sorted = order.length, code.variable(0), code.variable(True)
    with code.count(0, total) as at:
        key = keys[order[at]]
        is_sorted.set(is_sorted.value & (largest.value <= key))
        largest.set(largest.value.max(key))
    with code.when(~is_sorted.value):
        bits, buckets = code.variable(_MIN_DIGIT_BITS), code.variable(1 << _MIN_DIGIT_BITS)
        needed = total.min(largest.value + 1).min(1 << _MAX_DIGIT_BITS)
        with code.repeat(lambda: buckets.value < needed):
            bits.add(1)
            buckets.set(buckets.value * 2)
        starts, moved = Array.line(code, buckets.value), Array.line(code, total)
        shift, mask = code.variable(0), buckets.value - 1

        def digit(entry: Term) -> Term:
            shifted = code(arith.ShRUI(keys[entry].value, shift.value.value))
            return code(arith.AndI(shifted.value, mask.value))

        with code.repeat(lambda: largest.value > 0):
            starts.fill()
            with code.count(0, total) as at:
                starts[digit(at)] += 1
            seen = code.variable(0)
            with code.count(0, buckets.value) as bucket:
                count, starts[bucket] = starts[bucket], seen.value
                seen.add(count)
            with code.count(0, total) as at:
                bucket = digit(entry := order[at])
                moved[place := starts[bucket]] = entry
                starts[bucket] = place + 1
            with code.count(0, total) as at:
                order[at] = moved[at]
            shift.add(bits.value)
            largest.set(largest.value // buckets.value)


def sort_numbers(code: Code, numbers: Array, total: Term) -> None:
    """Shellsort the first `total` numbers in place. For short rows this is an insertion sort."""
    gap = code.variable(total)
    with code.repeat(lambda: gap.value > 1):
        gap.set(step := (gap.value < 24).choose(1, gap.value * 5 // 11))
        with code.count(step, total) as next:
            number, at = numbers[next], code.variable(next)

            def is_misplaced() -> Term:
                return code.guarded(
                    step <= at.value, lambda: numbers[at.value - step] > number, False
                )

            with code.repeat(is_misplaced):
                numbers[at.value] = numbers[at.value - step]
                at.set(at.value - step)
            numbers[at.value] = number
