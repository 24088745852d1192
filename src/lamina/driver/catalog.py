"""Lets a command import only the passes that it runs."""

from lamina.driver.pass_index import PASS_MODULES
from lamina.rewrite.passes import announce_passes


def announce_builtin_passes() -> None:
    for module, names in PASS_MODULES.items():
        announce_passes(f"lamina.{module}", names.split())
