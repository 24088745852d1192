"""What a GPU back end provides at run time."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from lamina import ir
from lamina.ir.location import FileLoc, file_position

HOST_ACCESS = "uses device memory on the host; copy it, or make it host_shared"
Dims = tuple[int, int, int]
#: A file, a line and a column.
Position = tuple[str, int, int] | None


def position_of(loc: ir.Location) -> Position:
    at = file_position(loc)
    return (at.file, at.line, at.column) if at else None


def location_of(position: Position) -> ir.Location:
    return FileLoc(*position) if position else ir.UNKNOWN


class KernelAssertionError(ir.Error):
    """What a `Device` raises once it learns that an assertion of a kernel has failed."""


class View(NamedTuple):
    """A memref argument of a kernel. Several may lie in one buffer, and overlap."""

    #: From `Device.allocate`.
    buffer: Any
    #: The byte offset in the buffer of the element whose indices are all 0. It includes `offset`.
    start: int
    #: The offset, sizes and strides of the memref's descriptor, in elements.
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    element_size: int
    #: Whether the kernel may write through this argument.
    is_written: bool


class Launch(NamedTuple):
    kernel: str
    #: Every size of the grid and the block is at least 1.
    grid: Dims
    block: Dims
    #: The size of `gpu.dynamic_shared_memory`.
    shared_bytes: int
    #: A scalar or a vector is given as its bytes in the host's layout: 8 for an index, and 1 for an
    #: i1.
    arguments: Sequence[View | bytes]
    cluster: Dims | None = None


class Device(ABC):
    """A GPU with one in-order queue of work. Calls come from any thread, but one at a time.

    Buffers are opaque handles, offsets in them are in bytes, and `address` points to host memory.
    No size is 0. A failure raises `ir.Error`, which is given the op's location if it has none.
    """

    @abstractmethod
    def load(self, code: bytes) -> Any:
        """Load the code that `codegen` generated for a `gpu.module`."""

    @abstractmethod
    def unload(self, module: Any) -> None:
        """Unload a module. The caller ensures that no queued work uses it."""

    @abstractmethod
    def allocate(self, size: int) -> Any: ...

    @abstractmethod
    def free(self, buffer: Any) -> None:
        """Free a buffer, which queued work may still be using."""

    @abstractmethod
    def upload(self, buffer: Any, start: int, address: int, size: int) -> None:
        """Copy host memory to a buffer. The host may change its memory once this returns."""

    @abstractmethod
    def download(self, buffer: Any, start: int, address: int, size: int) -> None:
        """Copy from a buffer to host memory, after waiting for the queued work."""

    @abstractmethod
    def copy(self, target: Any, target_start: int, source: Any, start: int, size: int) -> None: ...

    @abstractmethod
    def fill(self, buffer: Any, start: int, element: bytes, count: int) -> None: ...

    @abstractmethod
    def launch(self, module: Any, launch: Launch) -> None:
        """Queue a kernel of a module that `load` returned."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for the queued work, and write out what its kernels printed."""


class Driver(Protocol):
    """The package of each back end that has devices provides these two functions.

    Both raise an `ir.Error` that says what to install, if need be.
    """

    def describe(self) -> str:
        """Return the name of device 0."""

    def open_device(self, index: int) -> Device:
        """Open a device. This is called once for each device in a process."""
