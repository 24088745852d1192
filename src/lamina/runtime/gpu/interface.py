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
    #: The byte of the buffer at which the element with all indices 0 lies. `offset` is counted in.
    start: int
    #: These three are as in the memref's descriptor, in elements.
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    element_size: int
    #: Whether the kernel may write through this argument.
    is_written: bool


class Launch(NamedTuple):
    kernel: str
    #: No size is below 1.
    grid: Dims
    block: Dims
    #: Of `gpu.dynamic_shared_memory`.
    shared_bytes: int
    #: A number or a vector comes as its bytes in host memory. An index has 8, and an i1 has 1.
    arguments: Sequence[View | bytes]
    cluster: Dims | None = None


class Device(ABC):
    """One queue of work, done in order. Calls come from any thread, but one at a time.

    Buffers are opaque handles, places in them count bytes, and `address` is of host memory. No size
    is 0. A failure is an `ir.Error`, which gets the location of the op if it has none.
    """

    @abstractmethod
    def load(self, code: bytes) -> Any:
        """Load the code that `codegen` made of a `gpu.module`."""

    @abstractmethod
    def unload(self, module: Any) -> None:
        """No work that is queued uses it."""

    @abstractmethod
    def allocate(self, size: int) -> Any: ...

    @abstractmethod
    def free(self, buffer: Any) -> None:
        """Work that is queued may still use the buffer."""

    @abstractmethod
    def upload(self, buffer: Any, start: int, address: int, size: int) -> None:
        """The host may change its memory once this returns."""

    @abstractmethod
    def download(self, buffer: Any, start: int, address: int, size: int) -> None:
        """Waits for the work that is queued."""

    @abstractmethod
    def copy(self, target: Any, target_start: int, source: Any, start: int, size: int) -> None: ...

    @abstractmethod
    def fill(self, buffer: Any, start: int, element: bytes, count: int) -> None: ...

    @abstractmethod
    def launch(self, module: Any, launch: Launch) -> None:
        """Queues a kernel of a module from `load`."""

    @abstractmethod
    def synchronize(self) -> None:
        """Waits for the work that is queued, and writes out what its kernels printed."""


class Driver(Protocol):
    """The package of each back end that has devices provides these two functions.

    Both raise an `ir.Error` that says what to install, if need be.
    """

    def describe(self) -> str:
        """The name of device 0."""

    def open_device(self, index: int) -> Device:
        """Called once in a process for each device."""
