"""A process under the emulator. Python calls its functions and reads its memory over a socket."""

import os
import signal
import socket
import struct
import subprocess
import weakref
from collections.abc import Sequence
from pathlib import Path

from lamina import ir
from lamina.ir.errors import Crash
from lamina.targets.toolchain import emulator

#: The length of a request to library/guest.ll: a function's address and its arguments.
_REQUEST_WORDS = 7
_STREAMS = (0, 1, 2)
_CLOSING_SECONDS = 5


def _end(process: "subprocess.Popen[bytes]", channel: socket.socket, owner: int) -> None:
    channel.close()
    if os.getpid() == owner:
        process.kill()
        process.wait()


def _identity(descriptor: int) -> tuple[int, int] | None:
    try:
        status = os.fstat(descriptor)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Process:
    """Runs an executable whose main program is library/guest.ll."""

    def __init__(self, executable: Path) -> None:
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(None)
        self._descriptor, command = theirs.fileno(), emulator()
        self._streams = [*map(_identity, _STREAMS)]
        self._environment, self._folder = dict(os.environb), os.stat(".")
        with theirs:
            theirs.setblocking(True)
            try:
                self._process = subprocess.Popen(
                    [*command, executable, str(self._descriptor)], pass_fds=[self._descriptor]
                )
            except OSError as error:
                self._channel.close()
                message = f"cannot start the emulator '{command[0]}': {error.strerror}"
                raise ir.Error(message) from None
        self._owner = os.getpid()
        self.end = weakref.finalize(self, _end, self._process, self._channel, self._owner)
        self._addresses: dict[str, int] = {}
        try:
            self._look_up, self._receive, self._deliver = struct.unpack("3q", self._exchange(24))
        except (SystemExit, ir.Error):
            status = self._process.returncode
            message = f"the emulator '{command[0]}' ended with status {status} before the program"
            raise ir.Error(f"{message} started") from None

    @property
    def is_usable(self) -> bool:
        """Whether the process is alive and ours. A forked child must not use its parent's guest."""
        return self.end.alive and self._owner == os.getpid()

    def address(self, name: str) -> int:
        if name not in self._addresses:
            data = name.encode() + b"\0"
            if not (address := self._request(self._look_up, [len(data)], data)[0]):
                raise ir.Error(f"the emulated program has no function '{name}'")
            self._addresses[name] = address
        return self._addresses[name]

    def call(self, name: str, *words: int | bytes) -> int:
        """Call a function by name. A `bytes` argument is passed as a temporary C string."""
        passed = [self.store(each + b"\0") if isinstance(each, bytes) else each for each in words]
        result, _ = self._request(self.address(name), passed)
        for word, address in zip(words, passed, strict=True):
            if isinstance(word, bytes):
                self.call("free", address)
        return result

    def read(self, address: int, size: int) -> bytes:
        return self._request(self._deliver, [address, size], size=size)[1]

    def write(self, address: int, data: bytes | memoryview) -> None:
        self._request(self._receive, [address, len(data)], data)

    def allocate(self, size: int) -> int:
        if not (address := self.call("malloc", size)):
            raise ir.Error(f"cannot allocate {size} bytes in the emulator")
        return address

    def store(self, data: bytes) -> int:
        self.write(address := self.allocate(len(data)), data)
        return address

    def follow_parent(self) -> None:
        """Give the guest Python's current environment, working directory and standard streams."""
        known, self._environment = self._environment, dict(os.environb)
        for name in known.keys() - self._environment.keys():
            self.call("unsetenv", name)
        for name, value in self._environment.items() - known.items():
            self.call("setenv", name, value, 1)
        if not os.path.samestat(self._folder, folder := os.stat(".")):
            self._folder = folder
            self.call("chdir", f"/proc/{self._owner}/cwd".encode())
        for number in _STREAMS:
            if (identity := _identity(number)) and identity != self._streams[number]:
                self._streams[number] = identity
                self._share(number)

    def _share(self, descriptor: int) -> None:
        """Make a file descriptor of the guest refer to the same file as ours.

        This lays out a `msghdr`, its `iovec` and room for one descriptor, and calls `recvmsg`.
        """
        at = self.allocate(104)
        self.write(at, struct.pack("9q", 0, 0, at + 56, 1, at + 72, 24, 0, at + 96, 1))
        self._request(self.address("recvmsg"), [self._descriptor, at, 0], descriptor=descriptor)
        (received,) = struct.unpack("i", self.read(at + 88, 4))
        self.call("dup2", received, descriptor)
        self.call("close", received)
        self.call("free", at)

    def _request(
        self,
        function: int,
        words: Sequence[int],
        data: bytes | memoryview = b"",
        size: int = 0,
        descriptor: int | None = None,
    ) -> tuple[int, bytes]:
        """Call a guest function, and return its result and the `size` bytes that it sends first."""
        padding = [0] * (_REQUEST_WORDS - 1 - len(words))
        request = struct.pack(f"{_REQUEST_WORDS}q", function, *words, *padding)
        answer = self._exchange(size + 8, [request, data], descriptor)
        return int.from_bytes(answer[size:], "little", signed=True), answer[:size]

    def _exchange(
        self, size: int, parts: Sequence[bytes | memoryview] = (), descriptor: int | None = None
    ) -> bytes:
        answer = bytearray()
        try:
            for part in filter(len, parts):
                self._channel.sendall(part, socket.MSG_NOSIGNAL)
            if descriptor is not None:
                socket.send_fds(self._channel, [b"\0"], [descriptor])
            while len(answer) < size and (more := self._channel.recv(min(size, 2**20))):
                answer += more
        except ConnectionError:
            pass
        except BaseException:  # After Ctrl-C, say, the next request would read this one's answer.
            self.end()
            raise
        if len(answer) < size:
            raise self._death()
        return bytes(answer)

    def _death(self) -> BaseException:
        """Return the exception to raise for a guest that has stopped answering.

        An exit or a broken pipe has the effect that it would in native code. Any other signal
        becomes a `Crash`.
        """
        try:
            status = self._process.wait(_CLOSING_SECONDS)
        except subprocess.TimeoutExpired:
            return ir.Error("the emulated program no longer answers")
        finally:
            self.end()
        if status >= 0:
            return SystemExit(status)
        if status == -signal.SIGPIPE:
            return BrokenPipeError()
        crash = Crash(f"the emulated program was killed: {signal.strsignal(-status)}")
        crash.signal = -status
        return crash
