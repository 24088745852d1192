"""Which module defines which passes, so that a command imports only those that it runs."""

from lamina.rewrite.passes import announce_passes

PASS_MODULES = {
    "transforms.cleanup.canonicalize": ["canonicalize"],
}


def announce_builtin_passes() -> None:
    for module, names in PASS_MODULES.items():
        announce_passes(f"lamina.{module}", names)
