"""`lamina build`: compiles a file ahead of time."""

import argparse
import os
from pathlib import Path

from lamina import ir
from lamina.api.module import load
from lamina.cli.reporting import read_input, read_program, write_files
from lamina.cli.requests import request_of
from lamina.codegen.c.header import SIGNATURE
from lamina.driver.building import KINDS
from lamina.driver.progress import progress


def _is_foreign(header: Path) -> bool:
    if not header.is_file():
        return False
    with header.open("rb") as file:
        return file.read(len(SIGNATURE)) not in (b"", SIGNATURE.encode())


def main(options: argparse.Namespace) -> int:
    output = Path(options.output)
    if (build := KINDS.get(output.suffix.lower())) is None:
        raise ir.Error(f"the name '{output}' must end in one of {', '.join(KINDS)}")
    if options.prefix and not (options.prefix.isascii() and options.prefix.isidentifier()):
        raise ir.Error(f"the prefix '{options.prefix}' cannot start a name in C")
    header = Path(options.header or output.with_suffix(".h"))
    sources = [name for name in (options.file, options.schedule) if name and name != "-"]
    for path, others in (output, sources), (header, [*sources, output]):
        if os.path.realpath(path) in map(os.path.realpath, others):
            raise ir.Error(f"'{path}' would be overwritten: give the output another name")
    if not options.header and output.suffix.lower() != ".ptx" and _is_foreign(header):
        message = f"'{header}' would be overwritten, and lamina build did not write it"
        raise ir.Error(f"{message}; name the header with --header")
    script = load(read_input(options.schedule)) if options.schedule else None
    settings = request_of(options).options(script)
    if output.suffix.lower() == ".ptx":  # LAMINA_GPU names the back end only for running programs.
        settings = settings._replace(gpu=options.gpu)
    module = load(read_program(options.file))
    with progress("lamina: compiling"):
        product = build(module, settings, options.prefix)
    headers = {header: product.header.encode()} if product.header else {}
    write_files({output: product.data, **headers})
    return 0
