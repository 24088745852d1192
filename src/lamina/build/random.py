"""Counter-based generators of random bits, from Salmon et al., "Parallel random numbers" (2011)."""

from collections.abc import Sequence

from lamina import ir
from lamina.build.tensors import Scalar

U32, U64 = ir.IntegerType(32, "u"), ir.IntegerType(64, "u")
_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)


def halves(x: Scalar) -> tuple[Scalar, Scalar]:
    """Split 64 bits into their low and their high 32-bit word."""
    return x.to(U32), (x.to(U64) >> 32).to(U32)


def joined(low: Scalar, high: Scalar) -> Scalar:
    return low.to(U64) | high.to(U64) << 32


def threefry(key: Sequence[Scalar], counter: Sequence[Scalar]) -> list[Scalar]:
    """Threefry-2x32 with 20 rounds."""
    keys = [*key, key[0] ^ key[1] ^ 0x1BD11BDA]
    x, y = counter[0] + keys[0], counter[1] + keys[1]
    for group in range(1, 6):
        for amount in _ROTATIONS[1 - group % 2]:
            x += y
            y = (y << amount | y >> 32 - amount) ^ x
        x, y = x + keys[group % 3], y + keys[(group + 1) % 3] + group
    return [x, y]


def philox(key: Sequence[Scalar], counter: Sequence[Scalar]) -> list[Scalar]:
    """Philox-4x32 with 10 rounds."""
    (first, second), words = key, [*counter]
    for _ in range(10):
        low, high = halves(words[0].to(U64) * 0xD2511F53)
        other_low, other_high = halves(words[2].to(U64) * 0xCD9E8D57)
        words = [other_high ^ words[1] ^ first, other_low, high ^ words[3] ^ second, low]
        first, second = first + 0x9E3779B9, second + 0xBB67AE85
    return words
