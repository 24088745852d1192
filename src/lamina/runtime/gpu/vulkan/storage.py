"""The arrays of a shader. All hold 32-bit words, so that any view of them may have any type."""

import re
from collections.abc import Iterable, Iterator, Sequence

from lamina.runtime.gpu.vulkan.shaders import FIRST_BUFFER

#: The kinds of access to word `at` of an array, each with the rest of its WGSL signature.
_SIGNATURES = {
    "load": ") -> u32",
    "store": ", word: u32)",
    "merge": ", word: u32, mask: u32)",
    "swap": ", expected: u32, word: u32) -> bool",
}
_PLAIN = {
    "load": "return {0};",
    "store": "{0} = word;",
    "merge": "{0} = ({0} & ~mask) | word;",
    "swap": "{0} = word; return true;",
}
#: These are needed where other threads may be writing the rest of a word.
_ATOMIC = {
    "load": "return atomicLoad(&{0});",
    "store": "atomicStore(&{0}, word);",
    "merge": "atomicAnd(&{0}, ~mask); atomicOr(&{0}, word);",
    "swap": "return atomicCompareExchangeWeak(&{0}, expected, word).exchanged;",
}


def _needs_atomics(actions: Iterable[str]) -> bool:
    return not {"merge", "swap"}.isdisjoint(actions)


def _accessors(number: int, actions: Iterable[str], words: str, is_atomic: bool) -> Iterator[str]:
    for action in actions:
        body = (_ATOMIC if is_atomic else _PLAIN)[action].format(f"{words}[at]")
        yield f"fn {action}_{number}(at: u32{_SIGNATURES[action]} {{ {body} }}"


def bindings(arrays: Sequence[tuple[int, list[str]]], slots: Sequence[int]) -> Iterator[str]:
    """Yield the WGSL declarations and accessors of the bound arrays.

    Arrays with the same slot share a binding, since writable bindings may not overlap.
    """
    for slot in sorted(set(slots)):
        sharing = [array for array, own in zip(arrays, slots, strict=True) if own == slot]
        is_atomic = any(_needs_atomics(actions) for _, actions in sharing)
        place = f"@group(0) @binding({FIRST_BUFFER + slot}) var<storage, read_write>"
        yield f"{place} bound_{slot}: array<{'atomic<u32>' if is_atomic else 'u32'}>;"
        for number, actions in sharing:
            yield from _accessors(number, actions, f"bound_{slot}", is_atomic)


class Storage:
    def __init__(self, space: str, words: str) -> None:
        #: "storage", "workgroup" or "private".
        self.space = space
        #: The length as a constant expression, or empty for a bound buffer.
        self.words = words
        self.actions: set[str] = set()


class Storages:
    """The arrays of one shader, and the kinds of access that it makes to each.

    An array is identified by a WGSL expression for its number. That is a literal, unless control
    flow chooses the array at run time.
    """

    def __init__(self) -> None:
        self._arrays: list[Storage] = []
        self._named: dict[object, str] = {}
        #: The kinds of access that are made to arrays which are chosen at run time.
        self._on_any: set[str] = set()
        self.shared_bytes = self.bytes_per_thread = 0

    def add(self, space: str, words: str = "", key: object = None) -> str:
        """Add an array, and return the literal of its number. Calls with one key share an array."""
        if key not in self._named or key is None:
            self._arrays.append(Storage(space, words))
            self._named[key] = f"{len(self._arrays) - 1}u"
        return self._named[key]

    def add_fixed(self, space: str, size: int) -> str:
        words = max(1, -(-size // 4))
        self.shared_bytes += 4 * words * (space == "workgroup")
        return self.add(space, str(words))

    def call(self, action: str, array: str, *arguments: str) -> str:
        """Return a WGSL call that accesses an array, and record that its accessor is needed."""
        if known := re.fullmatch(r"(\d+)u", array):
            self._arrays[int(known[1])].actions.add(action)
            return f"{action}_{known[1]}({', '.join(arguments)})"
        self._on_any.add(action)
        return f"{action}_any({array}, {', '.join(arguments)})"

    def is_used(self, array: str) -> bool:
        return bool(self._on_any or self._arrays[int(array[:-1])].actions)

    def _used(self) -> list[tuple[int, Storage, list[str]]]:
        found = ((n, x, sorted(x.actions | self._on_any)) for n, x in enumerate(self._arrays))
        return [each for each in found if each[2]]

    def bound(self) -> list[tuple[int, list[str]]]:
        return [(n, actions) for n, array, actions in self._used() if array.space == "storage"]

    def definitions(self) -> Iterator[str]:
        """Yield the WGSL of the arrays and accessors, except those that `bindings` defines."""
        for number, array, actions in self._used():
            if array.space != "storage":
                is_atomic = array.space != "private" and _needs_atomics(actions)
                word = "atomic<u32>" if is_atomic else "u32"
                yield f"var<{array.space}> words_{number}: array<{word}, {array.words}>;"
                yield from _accessors(number, actions, f"words_{number}", is_atomic)
        yield from map(self._dispatcher, sorted(self._on_any))

    def _dispatcher(self, action: str) -> str:
        signature = _SIGNATURES[action]
        passed = ", ".join(["at", *re.findall(r"(\w+):", signature)])
        lead = "return " if "->" in signature else ""
        cases = (
            f"{f'case {number}u' if number else 'default'} {{ {lead}{action}_{number}({passed}); }}"
            for number in range(len(self._arrays))
        )
        body = f"switch which {{ {' '.join(cases)} }}"
        return f"fn {action}_any(which: u32, at: u32{signature} {{ {body} }}"
