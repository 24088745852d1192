"""The types and attributes of one file, with aliases at its top and resources at its end."""

from collections import Counter
from typing import Any

from lamina import ir
from lamina.ir.location import LocationAttr


def _next_name(term: ir.Term, stem: str, stems: Counter[str]) -> str:
    stems[stem] += 1
    return f"{'#' if isinstance(term, ir.Attribute) else '!'}{stem}{stems[stem] - 1 or ''}"


class _Borrowing(ir.Show):
    def __init__(self, file: "FileShow") -> None:
        self._file = file
        #: The terms that were spelled out, having no alias at the time.
        self.missed: set[ir.Term] = set()

    def __call__(self, term: ir.Term) -> str:
        if term in self._file.names:
            return self._file.names[term]
        self.missed.add(term)
        return term.text(self)

    def number(self, identity: object) -> int:
        return self._file.number(identity)

    def resource(self, resource: Any) -> str:
        return self._file.resource(resource)


class FileShow(ir.Show):
    """Numbers aliases in order of first mention, so a term must be shown only if it is printed.

    That is usually their final order. Where not, the file is printed again with `better_names`.
    """

    def __init__(self, inline: bool = False, most_elements: int | None = None) -> None:
        self.names: dict[ir.Term, str] = {}
        self._inline = inline
        self._most_elements = most_elements
        #: Whether a location was shown only after ops, so that its alias can end the file.
        self._only_trails: dict[ir.Term, bool] = {}
        self._is_trailing = False
        #: Uses the aliases that the file has anyway, and adds none.
        self.borrowing = _Borrowing(self)
        self._texts: dict[ir.Term, str] = {}
        #: How many levels of aliases a term's definition builds on.
        self._depths: dict[ir.Term, int] = {}
        self._deepest = 0
        self._definitions: list[tuple[int, bool, str, ir.Term, str]] = []
        self._stems: Counter[str] = Counter()
        self._numbers: dict[object, int] = {}
        self._resources: dict[ir.Resource, str] = {}
        self._resource_names: set[str] = set()

    def __call__(self, term: ir.Term) -> str:
        text = self._texts.get(term) or self._first_mention(term)
        if term in self._depths:
            self._deepest = max(self._deepest, self._depths[term])
            if term in self._only_trails and not self._is_trailing:
                self._only_trails.update(dict.fromkeys(term.walk(), False))
        return text

    def trailing(self, loc: LocationAttr) -> str:
        """The `loc(...)` that follows an op."""
        self._is_trailing = True
        text = self(loc)
        self._is_trailing = False
        return text if self._inline else f"loc({text})"

    def _spelled(self, term: ir.Term) -> str:
        most = self._most_elements
        if most is None or not isinstance(term, ir.DenseAttr) or term.is_splat:
            return term.text(self)
        if term.type.element_count > most:
            return f"dense_resource<__elided__> : {self(term.type)}"
        return term.text(self)

    def _first_mention(self, term: ir.Term) -> str:
        outer, self._deepest = self._deepest, 0
        text, stem = self._spelled(term), None if self._inline else term.alias()
        if self._is_trailing and isinstance(term, LocationAttr):
            self._only_trails[term] = True
        if stem or self._deepest:
            self._depths[term] = self._deepest + 1
        if stem:
            is_attribute = isinstance(term, ir.Attribute)
            name = self.names.setdefault(term, _next_name(term, stem, self._stems))
            self._definitions.append((self._deepest, is_attribute, stem, term, text))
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

    def better_names(self) -> dict[ir.Term, str] | None:
        """The names of the aliases, unless those are what was printed."""
        self._definitions.sort(key=lambda entry: entry[:3])
        stems = Counter[str]()
        names = {term: _next_name(term, stem, stems) for _, _, stem, term, _ in self._definitions}
        return None if names == self.names and self.borrowing.missed.isdisjoint(names) else names

    def definitions(self, *, trailing: bool) -> str:
        """The aliases for the top of the file, or those of the locations that can go at its end."""
        return "".join(
            f"{self.names[term]} = {text}\n"
            for *_, term, text in sorted(self._definitions, key=lambda entry: entry[:3])
            if self._only_trails.get(term, False) == trailing
        )

    def footer(self, longest: int | None = None) -> str:
        blobs = [
            f'      {name}: "0x{(blob.alignment.to_bytes(4, "little") + data).hex().upper()}"'
            for blob, name in self._resources.items()
            if (data := blob.read()) is not None
            if longest is None or 2 * len(data) + 12 <= longest
        ]
        if not blobs:
            return ""
        entries = ",\n".join(blobs)
        return f"\n{{-#\n  dialect_resources: {{\n    builtin: {{\n{entries}\n    }}\n  }}\n#-}}\n"
