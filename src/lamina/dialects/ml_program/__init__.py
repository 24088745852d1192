"""The ml_program dialect."""

from lamina.dialects.ml_program.ops import (
    TOKEN,
    Func,
    Global,
    Load,
    Output,
    Return,
    Store,
    Subgraph,
    Token,
)

__all__ = ["TOKEN", "Func", "Global", "Load", "Output", "Return", "Store", "Subgraph", "Token"]
