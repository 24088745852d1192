"""Models from frameworks as sources of programs."""

import importlib.util
import sys
from pathlib import Path

from lamina import ir
from lamina.ir.sources import Model, read_source


def model_of(source: object) -> Model | None:
    """Return the `Model` for a PyTorch or JAX export, or None for any other source.

    Only frameworks that are already imported are checked, since no other can have made it.
    """
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(source, torch.export.ExportedProgram):
        from lamina.api.torch.exported import ExportedModel

        return ExportedModel(source)
    if torch is not None and isinstance(source, torch.nn.Module):
        raise TypeError(
            "a model must be exported first: pass torch.export.export(model, arguments)"
        )
    export = sys.modules.get("jax.export")
    if export is not None and isinstance(source, export.Exported):
        from lamina.api.jax.exported import exported_model

        return exported_model(source)
    return None


class _ModelFile(Model):
    """A `.pt2` file that is loaded lazily, so that a cache hit needs no PyTorch."""

    def __init__(self, path: Path) -> None:
        import hashlib  # Slow to load, and `lamina-opt` seldom needs it.

        try:
            with path.open("rb") as file:
                super().__init__(hashlib.file_digest(file, "sha256").hexdigest(), str(path))
        except OSError as error:
            raise ir.Error(f"cannot read '{path}': {error.strerror}") from None

    def module(self) -> ir.Op:
        return _load(Path(self.name)).module()


def _load(path: Path) -> Model:
    if importlib.util.find_spec("torch") is None:
        raise ir.Error(f"reading '{path}' needs PyTorch: install lamina[torch]")
    from lamina.api.torch.exported import read_model

    return read_model(path)


def read_program(path: Path, needs_interface: bool = False) -> ir.Source:
    """Read MLIR or a `.pt2` model. The model is loaded lazily, unless `needs_interface` is set."""
    if path.suffix.lower() != ".pt2":
        return read_source(path, takes_blobs=True)
    return _load(path) if needs_interface else _ModelFile(path)
