"""Fuzzes the readers of text and bytecode, the verifiers and printers with atheris, starting from the project's tests.

python -m tests.fuzz.parsers FOLDER [--compile] [LIBFUZZER FLAG]...   # -max_total_time=600

FOLDER keeps the corpus between runs, and gets the shortest input for each kind of failure.
With --compile, each valid input also goes through the default pipeline.
"""

import random
import re
import signal
import sys
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["lamina"], exclude=["lamina.ir", "lamina.rewrite"]):
    import lamina.api.module  # noqa: F401
    from lamina.spec import registry
    from lamina.text import decode_source

    registry.dialect_names()

from .mutation import TESTS, bytecode_seeds, check, check_compiling, damage, mutate, seeds

SECONDS_PER_INPUT = 5


def _time_out(*_):
    raise TimeoutError


def main(folder, *flags):
    corpus, failures = Path(folder, "corpus"), Path(folder, "failures")
    for place in (corpus, failures):
        place.mkdir(parents=True, exist_ok=True)
    texts, shortest = seeds(sorted(TESTS.rglob("*.mlir"))), {}
    for number, text in enumerate(texts):
        (corpus / f"seed{number}").write_text(text)
    binaries = bytecode_seeds(texts)

    def test(data):
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS_PER_INPUT)
        try:
            if check(source := decode_source(data, "fuzz")) and "--compile" in flags:
                check_compiling(source)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            words = re.findall(r"[a-z_.]{3,}", getattr(error, "message", ""))[:4]
            kind = "-".join(
                [type(error).__name__, Path(frame.filename).stem, str(frame.lineno), *words]
            )
            if len(data) < shortest.get(kind, sys.maxsize):
                shortest[kind] = len(data)
                (failures / f"{kind}.mlir").write_bytes(data)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def mutator(data, most, seed):
        rng = random.Random(seed)
        if rng.random() < 0.2:
            return damage(data if data.startswith(b"ML") else rng.choice(binaries), rng)[:most]
        if rng.random() < 0.1:
            return atheris.Mutate(data, most)
        text = data.decode(errors="surrogateescape") if rng.random() < 0.5 else rng.choice(texts)
        return mutate(text, rng, rng.choice(texts)).encode(errors="surrogateescape")[:most]

    signal.signal(signal.SIGVTALRM, _time_out)
    defaults = ["-max_len=4000", "-mutate_depth=2", f"-artifact_prefix={failures}/"]
    atheris.Setup([sys.argv[0], str(corpus), *defaults, *flags], test, custom_mutator=mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
