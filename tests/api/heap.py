import ctypes


class _Statistics(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = [("numbers", ctypes.c_size_t * 10)]


def bytes_in_use():
    """What malloc has handed out: `hblkhd` and `uordblks`."""
    numbers = ctypes.CFUNCTYPE(_Statistics)(("mallinfo2", ctypes.CDLL(None)))().numbers
    return numbers[4] + numbers[7]
