import shutil
import subprocess

import pytest

from lamina.targets import toolchain
from lamina.targets.named import target_named

_OBSTACLES = toolchain.obstacles(target_named("aarch64+sme"))
needs_arm = pytest.mark.skipif(bool(_OBSTACLES), reason="; ".join(_OBSTACLES))
needs_emulation = pytest.mark.skipif(
    bool(_OBSTACLES) or not target_named("aarch64").is_foreign,
    reason="; ".join(_OBSTACLES) or "this machine runs AArch64 natively",
)
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
