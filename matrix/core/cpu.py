"""Name the CPU and its vector features, by which compilers and kernel libraries choose code."""

import platform
import re
import subprocess
from functools import cache
from pathlib import Path

_VECTOR_FEATURE = re.compile(r"avx.*|amx.*|fma|f16c|sse4_2|asimd.*|sve.*|sme\d?|bf16|i8mm")


@cache
def this_cpu() -> str:
    """Return a text such as `AMD EPYC 7763 (avx avx2 f16c fma sse4_2)`."""
    if platform.system() == "Darwin":  # There, the name implies the features.
        return subprocess.getoutput("/usr/sbin/sysctl -n machdep.cpu.brand_string")
    with Path("/proc/cpuinfo").open(encoding="utf-8") as file:
        first = file.read(16_000).partition("\n\n")[0]
    fields = dict(re.findall(r"(?m)^(.*?)\s*: (.*)$", first))
    flags = fields.get("flags", fields.get("Features", "")).split()
    features = " ".join(sorted(filter(_VECTOR_FEATURE.fullmatch, flags)))
    return f"{fields.get('model name', platform.machine())} ({features})"


def features_of(cpu: str) -> frozenset[str]:
    """Return what decides whether two CPUs count as the same."""
    return frozenset(cpu.rpartition("(")[2].removesuffix(")").split())


def told_apart(cpu: str, other: str) -> str:
    """Name a CPU by what distinguishes it from another.

    >>> told_apart("A (avx avx2)", "B (avx)"), told_apart("B (avx)", "A (avx avx2)")
    ('A with avx2', 'B without avx2')
    """
    name, own, others = cpu.rpartition(" (")[0], features_of(cpu), features_of(other)
    if not name:
        return cpu
    first = sorted(own - others or others - own)[:3]
    return f"{name} {'with' if own - others else 'without'} {', '.join(first)}"
