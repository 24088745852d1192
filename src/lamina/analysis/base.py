"""Analyses that know when the IR has changed under them."""

from lamina import ir


class Analysis:
    """Facts about one op's regions. Each query calls `check` first, so a stale one raises.

    Plan on unchanged IR, then edit from the plan.
    """

    def __init__(self, root: ir.Op) -> None:
        self.root = root
        self._version = self._current_version()

    def _current_version(self) -> int:
        return sum([region.version for region in self.root.regions])

    def check(self) -> None:
        if self._current_version() != self._version:
            raise ir.MisuseError(f"{type(self).__name__} of {self.root!r} was asked after an edit")
