"""A compiled function, as Python calls it."""

import ctypes
import struct
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from lamina import ir
from lamina.runtime import calls, interrupts
from lamina.runtime.arguments import Array, checked_arguments, exclusive, write_back
from lamina.runtime.dense import DenseArguments
from lamina.runtime.descriptors import descriptor_of, in_layout, layout_for, read_descriptor
from lamina.runtime.dtypes import dtype_of
from lamina.runtime.jit import process
from lamina.runtime.pickling import Picklable
from lamina.runtime.results import adopted
from lamina.targets.abi import GLOBAL_POINTER


class Entry(NamedTuple):
    """The signature and calling convention of one compiled function."""

    name: str
    loc: ir.Location
    #: The type that the source declares, except that sparse tensors are expanded to their fields.
    signature: ir.FunctionType
    #: The type after bufferization, with memrefs in place of tensors.
    lowered: ir.FunctionType
    #: The results that the caller allocates, and passes after the arguments.
    outputs: Sequence[int]
    #: The byte offset of each lowered argument and result in the frame, followed by the frame's
    #: size.
    offsets: Sequence[int] = ()
    #: The type that the source declares, if it has sparse tensors.
    sparse_signature: ir.FunctionType | None = None
    #: The positions of the memref arguments that are never written.
    unwritten: frozenset[int] = frozenset()
    #: The positions of the tensor arguments that are updated in place. `aliases` maps a result's
    #: position to that of the argument whose buffer it reuses.
    donated: frozenset[int] = frozenset()
    aliases: Mapping[int, int] = {}

    @property
    def sym_name(self) -> str:
        return self.name


class Code(NamedTuple):
    """The loaded code and the settings that all functions of a program share."""

    #: Maps each entry point's name to its address, and keeps the code loaded.
    library: Any
    locate: calls.Locate
    prints: bool
    sanitize: bool
    as_written: bool
    object_file: bytes


def entry_symbol(name: str) -> str:
    return f"lamina.entry.{name.encode(errors='surrogateescape').hex()}"


def check_passable(name: str, signature: ir.FunctionType, loc: ir.Location) -> None:
    """Raise an error if a signature has a type that cannot be passed as a NumPy value."""
    for type in signature.inputs + signature.results:
        try:
            if isinstance(type, ir.VectorType):
                raise ir.Error("a vector has no array form")
            if isinstance(element := ir.element_type(type), ir.ShapedType):
                raise ir.Error(f"the elements of an array are numbers, not {element}")
            dtype_of(element)
        except ir.Error as error:
            raise ir.Error(
                f"@{name} cannot be called with a {type}: {error.message}", loc
            ) from None


def check_not_freed(result: calls.Record, code: Code, loc: ir.Location) -> None:
    if result.readable < result.size:
        error = ir.Error("use after free: a result is of freed memory", loc)
        raise calls.explain(error, result, code.locate)


class Function(Picklable):
    """A compiled function of NumPy arrays and numbers. It returns a result, a tuple, or None."""

    def __init__(self, entry: Entry, code: Code) -> None:
        self._entry, self._code, self.__name__ = entry, code, entry.name

    def __repr__(self) -> str:
        return f"<lamina function @{self._entry.name}: {self._entry.signature}>"

    @cached_property
    def _offsets(self) -> Sequence[int]:
        check_passable(self._entry.name, self._entry.signature, self._entry.loc)
        return self._entry.offsets

    @cached_property
    def _address(self) -> int:
        return int(self._code.library[entry_symbol(self._entry.name)])

    @cached_property
    def _code_bounds(self) -> Any:
        symbol = entry_symbol(self._entry.name)
        return interrupts.code_bounds(self._code.object_file, symbol, self._address)

    def __call__(self, *arguments: object) -> Any:
        return self.call_into(arguments, None)

    def call_into(self, arguments: Sequence[Any], outputs: Sequence[Array] | None) -> Any:
        """Call the function, and write the results in `Entry.outputs` into the given arrays.

        The arrays must be contiguous. If `outputs` is None, new ones are allocated.
        """
        try:
            if outputs is None:
                outputs = [np.empty(*layout) for layout in self._output_layouts]
            if self._dense and (frame := self._dense.frame_for(arguments, outputs)):
                self._run(call := calls.Call(), address := frame.buffer_info()[0])
                return self._results(call, address, arguments, outputs)
            return self._call_checked(arguments, outputs)
        except MemoryError as error:
            message = f"cannot allocate an argument's copy or a result: {error}"
            raise ir.Error(message, self._entry.loc) from None

    def call_dense(self, tensors: Sequence[Any]) -> Any:
        """Call with a framework's own tensors, as `DenseArguments.frame_for` takes them.

        Return `NotImplemented` if they must be passed as arrays instead.
        """
        try:
            outputs = [*starmap(np.empty, self._output_layouts)]
        except MemoryError:
            return NotImplemented
        if self._dense and (frame := self._dense.frame_for(tensors, outputs, True)):
            self._run(call := calls.Call(), address := frame.buffer_info()[0])
            return self._results(call, address, tensors, outputs)
        return NotImplemented

    @cached_property
    def _output_layouts(self) -> list[tuple[tuple[int, ...], np.dtype[Any]]]:
        _ = self._offsets  # This raises an error for types that have no dtype.
        types: list[Any] = [self._entry.signature.results[n] for n in self._entry.outputs]
        return [(type.shape, dtype_of(type)) for type in types]

    def _call_checked(self, arguments: Sequence[object], outputs: Sequence[Array]) -> Any:
        entry, offsets, call = self._entry, self._offsets, calls.Call()
        given = checked_arguments(entry.name, entry.signature.inputs, arguments, entry.unwritten)
        for index in entry.donated:
            given[index] = exclusive(given, index)
        frame = (ctypes.c_char * offsets[-1])()
        #: `held` keeps alive what the frame points to. `copies` lists the written buffers that were
        #: passed as copies.
        held: list[object] = []
        copies: list[tuple[int, Array]] = []
        try:
            for index, array in enumerate([*given, *outputs]):
                is_buffer = index < len(given) and ir.is_memref(entry.signature.inputs[index])
                is_written = is_buffer and index not in entry.unwritten
                usable = array.copy() if is_written and not array.flags.writeable else array
                passed, data = self._packed(entry.lowered.inputs[index], usable, call, held)
                ctypes.memmove(ctypes.addressof(frame) + offsets[index], data, len(data))
                if is_written and passed is not array:
                    copies.append((index, passed))
            self._run(call, ctypes.addressof(frame))
            results = self._results(call, ctypes.addressof(frame), given, outputs)
        finally:
            if self._code.sanitize:
                call.finish()
        for index, passed in copies:
            write_back(f"argument {index} of @{entry.name}", arguments[index], given[index], passed)
        return results

    @cached_property
    def _dense(self) -> DenseArguments | None:
        entry = self._entry
        types = (*entry.signature.inputs, *(entry.signature.results[i] for i in entry.outputs))
        is_plain = all(
            isinstance(t, ir.TensorType | ir.MemRefType) or t is ir.INDEX for t in types
        ) and all(
            getattr(t, "layout", ir.UNIT) is None or t is ir.INDEX for t in entry.lowered.inputs
        )
        if self._code.sanitize or not is_plain:
            return None
        inputs = entry.signature.inputs
        written = {n for n, type in enumerate(inputs) if ir.is_memref(type)} - entry.unwritten
        return DenseArguments(types, len(inputs), self._offsets[-1], written | entry.donated)

    def _results(
        self, call: calls.Call, frame: int, arguments: Sequence[Array], outputs: Sequence[Array]
    ) -> Any:
        entry, types = self._entry, self._entry.signature.results
        if len(outputs) == len(types) == 1 and not self._code.sanitize:
            return outputs[0]
        results = dict(zip(entry.outputs, outputs, strict=True))
        for index, argument in entry.aliases.items():
            results[index] = arguments[argument]
        if len(results) < len(types) or self._code.sanitize:
            slots = [frame + at for at in self._offsets[len(entry.lowered.inputs) : -1]]
            rest = [index for index in range(len(types)) if index not in results]
            for index, result in zip(rest, self._returned(call, slots), strict=True):
                dtype = dtype_of(ir.element_type(types[index]))  # Lowering drops the sign.
                results[index] = result if result.dtype == dtype else result.view(dtype)
        if len(types) > 1:
            return tuple([results[index] for index in range(len(types))])
        return results.get(0)

    def _packed(
        self, type: ir.Type, array: Array, call: calls.Call, held: list[object]
    ) -> tuple[Array, bytes]:
        if not ir.is_memref(type):
            return array, array.tobytes()
        layout = layout_for(type, array)
        array, allocated = in_layout(array, layout), 0
        if self._code.sanitize:
            first, end = np.lib.array_utils.byte_bounds(array)
            allocated = call.borrow(first, end - first if array.size else 0)
        descriptor = descriptor_of(array, layout, allocated)
        held.append(array)
        if isinstance(type, ir.MemRefType):
            return array, descriptor
        held.append(ranked := ctypes.create_string_buffer(descriptor))
        return array, struct.pack("2q", array.ndim, ctypes.addressof(ranked))

    def _run(self, call: calls.Call, frame: int) -> None:
        code = self._code
        if code.prints:
            sys.stdout.flush()
        try:
            bounds = self._code_bounds if interrupts.is_awaited() else None
            call.run(self._address, frame, code.locate, bounds)
        finally:
            if code.prints:
                process().fflush(None)

    def _returned(self, call: calls.Call, slots: Sequence[int]) -> list[Any]:
        code, results = self._code, list[Any]()
        #: Maps each allocated pointer to the position of the first result that views it.
        firsts: dict[int, int] = {}
        for type, slot in zip(self._entry.lowered.results, slots, strict=True):
            if not ir.is_memref(type):
                dtype = dtype_of(type)
                results.append(np.frombuffer(ctypes.string_at(slot, dtype.itemsize), dtype)[0])
                continue
            rank, address = (
                (type.rank, slot)
                if isinstance(type, ir.MemRefType)
                else (ctypes.c_int64 * 2).from_address(slot)
            )
            allocated, view = read_descriptor(address, rank, ir.element_type(type))
            if code.sanitize:
                check_not_freed(calls.Record.from_address(allocated), code, self._entry.loc)
            is_first = firsts.setdefault(allocated, len(results)) == len(results)
            results.append(view if is_first else view.copy())
            if address != slot:
                process().free(ctypes.c_void_p(address))
        for allocated, place in firsts.items():
            results[place] = self._owning(allocated, results[place])
        if code.sanitize:
            call.check_for_leaks(firsts, self._code.locate)
        return results

    def _owning(self, allocated: int, view: Array) -> Array:
        """Return a result as an array that owns its memory.

        NumPy takes over the allocation if it can. Otherwise the view is copied, and the allocation
        is freed unless it is a global's or the program or the sanitizer manages it.
        """
        if self._code.sanitize or self._code.as_written or allocated == GLOBAL_POINTER:
            return view.copy()
        if (array := adopted(allocated, view)) is None:
            array = view.copy()
            process().free(ctypes.c_void_p(allocated))
        return array
