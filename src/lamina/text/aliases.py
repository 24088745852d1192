"""The types and attributes of one file, with aliases at its top and resources at its end."""

from collections import Counter
from typing import Any

from lamina import ir


class FileShow(ir.Show):
    """Numbers aliases in order of first mention, so a term must be shown only if it is printed."""

    def __init__(self) -> None:
        self._texts: dict[ir.Term, str] = {}
        #: How many levels of aliases a term's definition builds on.
        self._depths: dict[ir.Term, int] = {}
        self._deepest = 0
        self._definitions: list[tuple[int, bool, str, str]] = []
        self._stems: Counter[str] = Counter()
        self._numbers: dict[object, int] = {}
        self._resources: dict[ir.Resource, str] = {}
        self._resource_names: set[str] = set()

    def __call__(self, term: ir.Term) -> str:
        text = self._texts.get(term) or self._first_mention(term)
        if term in self._depths:
            self._deepest = max(self._deepest, self._depths[term])
        return text

    def _first_mention(self, term: ir.Term) -> str:
        outer, self._deepest = self._deepest, 0
        text, stem = term.text(self), term.alias()
        if stem or self._deepest:
            self._depths[term] = self._deepest + 1
        if stem:
            is_attribute = isinstance(term, ir.Attribute)
            name = f"{'#' if is_attribute else '!'}{stem}{self._stems[stem] or ''}"
            self._stems[stem] += 1
            self._definitions.append((self._deepest, is_attribute, stem, f"{name} = {text}\n"))
            text = name
        self._deepest = outer
        self._texts[term] = text
        return text

    def number(self, identity: object) -> int:
        return self._numbers.setdefault(identity, len(self._numbers))

    def resource(self, resource: Any) -> str:
        if resource not in self._resources:
            name = resource.name
            while name in self._resource_names:  # IR from two files may have been joined.
                name += "_1"
            self._resource_names.add(name)
            self._resources[resource] = ir.name_or_string(name)
        return self._resources[resource]

    def header(self) -> str:
        return "".join(line for *_, line in sorted(self._definitions, key=lambda entry: entry[:3]))

    def footer(self) -> str:
        blobs = [
            f'      {name}: "0x{(blob.alignment.to_bytes(4, "little") + blob.data).hex().upper()}"'
            for blob, name in self._resources.items()
            if blob.data is not None
        ]
        if not blobs:
            return ""
        entries = ",\n".join(blobs)
        return f"\n{{-#\n  dialect_resources: {{\n    builtin: {{\n{entries}\n    }}\n  }}\n#-}}\n"
