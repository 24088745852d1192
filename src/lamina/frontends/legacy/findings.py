"""Collects the old spellings that are found in one file, to warn about them."""

import warnings

from lamina import ir
from lamina.ir.errors import diagnostic


class Findings:
    def __init__(self) -> None:
        self._places: dict[str, ir.Location] = {}
        #: Whether some spelling proves that the file is old, and is not just MLIR 22 with a
        #: mistake.
        self.is_surely_old = False

    def add(self, old: str, new: str, loc: ir.Location, *, is_sure: bool = True) -> None:
        """Record an old spelling. Only the first location of each kind is kept."""
        self._places.setdefault(f"{old} is old MLIR; MLIR 22 has {new}", loc)
        self.is_surely_old |= is_sure

    def rename(self, old: str, new: str, loc: ir.Location) -> None:
        self.add(f"'{old}'", f"'{new}'", loc)

    def in_order(self) -> list[tuple[str, ir.Location]]:
        return sorted(self._places.items(), key=lambda item: getattr(item[1], "offset", 0))

    def warn(self) -> None:
        for message, loc in self.in_order():
            warnings.warn(diagnostic("warning", message, loc), FutureWarning, stacklevel=2)
            if isinstance(loc, ir.SourceLoc):
                loc.source.has_warnings = True
