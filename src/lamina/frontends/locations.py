"""The locations of a model that was imported from Python code."""

from lamina import ir
from lamina.ir.location import SOURCE_FILES, FileLoc


def note_source_files(module: ir.Op) -> None:
    """List the files that the ops come from, so that a fault at run time can name its own."""
    locs = {op.loc for op in module.walk()}
    files = sorted({loc.file for loc in locs if isinstance(loc, FileLoc)})
    ir.set_attr(module, SOURCE_FILES, ir.ArrayAttr(tuple(map(ir.StringAttr, files))))
