"""Reading whole files of old MLIR. Each kind of old spelling gives one `FutureWarning`."""

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.frontends.legacy import rewrites
from lamina.frontends.legacy.findings import Findings
from lamina.frontends.legacy.reader import Reader
from lamina.text import raised_recursion_limit
from lamina.text.files import parse_file


@raised_recursion_limit()
def _read(source: ir.Source, allow_unregistered: bool, findings: Findings) -> ir.Op:
    module = parse_file(Reader(source, allow_unregistered, findings))
    with ir.journal.suspended():
        rewrites.upgrade_ops(module, findings)
    verify(module)
    return module


def upgrade(source: ir.Source, allow_unregistered: bool = False) -> ir.Op:
    """Parse, upgrade and verify a file that is known to be old MLIR."""
    findings = Findings()
    module = _read(source, allow_unregistered, findings)
    findings.warn()
    return module


def reread(source: ir.Source, allow_unregistered: bool, failure: ir.Error) -> ir.Op:
    """Retry a file that failed as MLIR 22. Raise `failure` unless the file is certainly old."""
    findings = Findings()
    try:
        module = _read(source, allow_unregistered, findings)
    except ir.Error as error:
        raise (error if findings.is_surely_old else failure) from None
    if not findings.is_surely_old:
        for message, loc in findings.in_order():
            failure.note(f"{message}, which `lamina upgrade` writes", loc)
        raise failure
    findings.warn()
    return module


def rename_utilities(module: ir.Op) -> None:
    """Rename the runner's utility functions in a module that is otherwise valid MLIR 22."""
    findings = Findings()
    rewrites.rename_utilities(module, findings)
    findings.warn()
