"""The processor that this program runs on."""

import ctypes
import os
import re
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import llvmlite
import llvmlite.binding as llvm

from lamina.targets import arm
from lamina.targets.instructions import X86_FEATURES
from lamina.targets.machine import Machine

_L2_SIZE = Path("/sys/devices/system/cpu/cpu0/cache/index2/size")
_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
#: The L2 size to assume if the system reports none. It is the least that current processors have.
_ASSUMED_L2_BYTES = 256 * 1024


class Processor(NamedTuple):
    """A code generation target, as LLVM's triple, CPU name and feature string."""

    triple: str
    cpu: str
    features: str = ""


@cache
def host_features() -> llvm.FeatureMap:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    features = llvm.get_host_cpu_features()
    # With these LLVM rounds to bf16 by an instruction that makes subnormal numbers zero.
    features.update({name: False for name in ("avx512bf16", "avxneconvert") if name in features})
    if features.get("neon"):  # LLVM detects only a few of Arm's features.
        getauxval = ctypes.CFUNCTYPE(ctypes.c_ulong, ctypes.c_ulong)(
            ("getauxval", ctypes.CDLL(None))
        )
        features.update(dict.fromkeys(sorted(arm.usable(arm.reported(getauxval))), True))
    return features


@cache
def host_processor() -> Processor:
    features = host_features().flatten()
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def _numbers_in(path: Path) -> list[int]:
    """Return the integers in a file, or an empty list if it cannot be read."""
    try:
        return [int(digits) for digits in re.findall(r"-?\d+", path.read_text())]
    except OSError:
        return []


def processor_count() -> int:
    """Count the processors in this thread's affinity mask, capped by any cgroup CPU quota."""
    return min(len(os.sched_getaffinity(0)), *_quotas(), sys.maxsize)


@cache
def _quotas() -> list[int]:
    """Return the CPU quotas of this process's cgroup and its ancestors, in whole processors."""
    groups = _OWN_GROUPS.read_text() if _OWN_GROUPS.exists() else ""
    limits = []
    for controllers, path in re.findall(r"^\d+:([^:]*):/(.*)", groups, re.M):
        for group in (Path(path), *Path(path).parents):
            folder = _GROUPS / controllers / group
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            match [number for name in files for number in _numbers_in(folder / name)]:
                case [quota, period] if quota > 0 and period > 0:
                    limits.append(-(-quota // period))
    return limits


@cache
def host_machine() -> Machine:
    features = host_features()
    l2_bytes = 1024 * max(_numbers_in(_L2_SIZE), default=0) or _ASSUMED_L2_BYTES
    known = tuple(name for name in X86_FEATURES if features.get(name))
    if features.get("avx512f"):
        return Machine(512, 32, l2_bytes, features=known)
    if features.get("neon"):
        return arm.machine([name for name in arm.FEATURES if features.get(name)], l2_bytes)
    return Machine(256 if features.get("avx") else 128, 16, l2_bytes, features=known)


def host_identity() -> tuple[object, ...]:
    """Return everything about this machine and LLVM that generated code depends on."""
    return llvmlite.__version__, llvm.llvm_version_info, host_processor(), host_machine()
