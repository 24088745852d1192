import os
import resource
import subprocess
import sys

import pytest

from lamina.cli import main, opt, translate

PROGRAM = 'module attributes {a.b = "' + "x" * 5000 + '"} {}'


def opt_in_a_process(*arguments, **options):
    script = "import sys; from lamina.cli.opt import main; sys.exit(main())"
    command = [sys.executable, "-B", "-c", script, *arguments]
    return subprocess.run(command, input=PROGRAM, text=True, stderr=subprocess.PIPE, **options)


@pytest.fixture
def precious(tmp_path):
    (path := tmp_path / "out.mlir").write_text("precious")
    return path


@pytest.mark.parametrize(
    ("command", "words"),
    [(opt, []), (translate, ["-mlir-to-llvmir"]), (main, ["upgrade"]), (main, ["explain"])],
)
def test_a_failed_run_leaves_the_file(command, words, precious, tmp_path, capfd):
    (tmp_path / "in.mlir").write_text("nonsense")
    assert command.main([*words, str(tmp_path / "in.mlir"), "-o", str(precious)]) == 1
    assert precious.read_text() == "precious"
    assert "in.mlir:1:1: error:" in capfd.readouterr().err


def test_a_failed_write_leaves_the_file(precious, tmp_path):
    def allow_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    run = opt_in_a_process("-o", str(precious), preexec_fn=allow_small_files)
    assert (run.returncode, run.stderr) == (
        1,
        f"error: cannot write '{precious}': File too large\n",
    )
    assert precious.read_text() == "precious"
    assert list(tmp_path.iterdir()) == [precious]


def test_a_link_and_the_mode_stay(precious, tmp_path):
    precious.chmod(0o640)
    (link := tmp_path / "link").symlink_to(precious)
    (source := tmp_path / "caf\xe9 \u6a21\u578b.mlir").write_text("module {}")
    assert opt.main([str(source), "-o", str(link)]) == 0
    assert link.is_symlink()
    assert (precious.read_text(), precious.stat().st_mode & 0o777) == ("module {\n}\n\n", 0o640)


def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        run = opt_in_a_process(stdout=full)
    assert (run.returncode, run.stderr) == (1, "error: [Errno 28] No space left on device\n")


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    run = opt_in_a_process(stdout=writer)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, "")


def test_closed_standard_streams_are_empty():
    run = opt_in_a_process(preexec_fn=lambda: (os.close(0), os.close(1)))
    assert (run.returncode, run.stderr) == (0, "")
