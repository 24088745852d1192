"""The options that several of upstream's conversion passes share."""

from typing import Annotated, Literal

from lamina.rewrite import Inert

IndexBits = Annotated[
    Literal["0", "64"], Inert("0 stands for the word, which is 64 bits on every target")
]
Rollback = Annotated[bool, Inert("Lamina has one conversion driver")]
