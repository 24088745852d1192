"""Command lines in LLVM's style: a flag takes one dash or two, and a value after `=` or a space."""

import re
from collections.abc import Collection, Mapping, Sequence

from lamina import ir, plugins
from lamina.ir.errors import suggestion

PLUGIN_FLAGS = {
    "load-plugin": "Load dialects and passes from this Python file or module",
    "load-dialect-plugin": "The same as -load-plugin",
    "load-pass-plugin": "The same as -load-plugin",
}


def load_plugins(arguments: Sequence[str]) -> None:
    """Load the plug-ins that the flags name. Do this first, since their passes may be flags too."""
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-") and name in PLUGIN_FLAGS and (equals or following):
            plugins.load(value if equals else following)


class Flags:
    """A parsed command line. `switches` and `valued` map each flag's name to its help.

    The flags in `ordered` take a value only after `=`, and are kept in order in `sequence`.
    """

    def __init__(
        self,
        command: str,
        arguments: Sequence[str],
        switches: Mapping[str, str],
        valued: Mapping[str, str],
        ordered: Collection[str] = (),
    ) -> None:
        switches = {**switches, "help": "Show this text"}
        self.switches: list[str] = []
        self.values: dict[str, list[str]] = {name: [] for name in valued}
        self.sequence: list[tuple[str, str]] = []
        inputs, words = [], iter(arguments)
        for word in words:
            name, equals, value = word.removeprefix("-").removeprefix("-").partition("=")
            if word == "-" or not word.startswith("-"):
                inputs.append(word)
            elif word == "--":
                inputs += words
            elif word == "-h":
                self.switches.append("help")
            elif name in ordered:
                self.sequence.append((name, value))
            elif name in switches:
                self.switches += [name] * (value.lower() not in ("false", "0"))
            elif name not in valued:
                advice = suggestion(name, [*switches, *valued, *ordered]) or "; -help lists them"
                raise ir.Error(
                    f"{command} has no flag{' or pass' * bool(ordered)} '{name}'{advice}"
                )
            elif (given := value if equals else next(words, None)) is not None:
                self.values[name].append(given)
            else:
                raise ir.Error(f"the flag '{name}' needs a value")
        if len(inputs) > 1:
            raise ir.Error(f"{command} reads one file, but was given {' and '.join(inputs)}")
        self.input = inputs[0] if inputs else "-"
        lines = (f"  -{name:<36} {text}\n" for name, text in {**valued, **switches}.items())
        self.help = f"Usage: {command} [FLAG]... [FILE]\n\n{''.join(lines)}"

    def value(self, name: str, default: str) -> str:
        """Return the last value that was given for a flag, or the default."""
        return [default, *self.values[name]][-1]

    def count(self, name: str) -> int | None:
        if not re.fullmatch("[0-9]{0,18}", text := self.value(name, "")):
            raise ir.Error(f"-{name} needs a number, not '{text}'")
        return int(text) if text else None

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """Return a flag's value, which must be one of `choices`. The first is the default."""
        if (value := self.value(name, choices[0])) not in choices:
            raise ir.Error(f"-{name} is one of {', '.join(choices)}, not '{value}'")
        return value

    def listed(self, name: str) -> list[str]:
        """Return all the values that were given for a flag, splitting each at commas."""
        return [item for value in self.values[name] for item in value.split(",") if item]
