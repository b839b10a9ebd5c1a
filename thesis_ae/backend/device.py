"""Selects the processor that runs the graphs, and the precision of its matrix products."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jaxlib

from thesis_ae.backend import compat
from thesis_ae.errors import UserError
from thesis_ae.system.memory import get_memory_limit


@dataclass
class Device:
    """A processor and its settings. `choose_device` creates one.

    Attributes
    ----------
    kind : {"cpu", "gpu"}
    precision : {"float32", "bfloat16"}
        Of training's matrix products. Weights and evaluation are always float32.
    handle : jax.Device
    threads : int or None
        The limit on CPU threads.
    alone : bool
        False if other runs may share the device, so that its times are not comparable.
    compile_seconds : float
        The time spent so far on compiling and loading programs.
    """

    kind: str
    precision: str
    handle: Any
    threads: int | None = None
    alone: bool = True
    compile_seconds: float = field(default=0.0, compare=False)

    @property
    def name(self) -> str:
        return self.handle.device_kind if self.kind == "gpu" else get_cpu_name()

    @property
    def memory(self) -> int:
        """The bytes available to arrays on this device."""
        statistics = self.handle.memory_stats() or {}  # None on a CPU, and with some allocators
        return int(statistics.get("bytes_limit") or get_memory_limit())

    @property
    def signature(self) -> list[Any]:
        """Everything but the graph on which a compiled program depends."""
        hardware = [self.name, compat.get_cpu_features(), _read_cpu_info("flags")]
        versions = [jax.__version__, jaxlib.__version__, self.handle.client.platform_version]
        return [hardware, versions, os.environ.get("XLA_FLAGS"), self.handle.id, self.threads]

    def describe(self) -> dict[str, Any]:
        """Return the `machine` entry of a record."""
        return {
            "device": self.kind,
            "name": self.name,
            "cpu": get_cpu_name(),
            "cores": os.cpu_count(),
            "precision": self.precision,
            "python": platform.python_version(),
            "jax": jax.__version__,
        }


def choose_device(
    kind: str = "auto", precision: str = "auto", threads: int | None = None
) -> Device:
    """Return the device to train on.

    Parameters
    ----------
    kind : {"auto", "cpu", "gpu"}, default="auto"
        "auto" selects a GPU if JAX has one.
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        "auto" selects bfloat16 on hardware where it is faster.
    threads : int, default=None
        The maximum number of CPU threads. If None, all cores are used.
    """
    if kind not in ("auto", "cpu", "gpu"):
        raise UserError(f"`device` is {kind!r}, but must be auto, cpu or gpu.")
    gpu = find_gpu(required=kind == "gpu") if kind != "cpu" else None
    if precision == "auto":
        precision = "bfloat16" if _has_fast_bfloat16(gpu) else "float32"
    if gpu:
        return Device("gpu", precision, gpu, threads)
    cpu = jax.devices("cpu")[0] if threads is None else compat.create_cpu_device(threads)
    return Device("cpu", precision, cpu, threads)


def _has_fast_bfloat16(gpu: Any) -> bool:
    if gpu:  # NVIDIA's is a number, and 8 is Ampere. AMD's is a name such as "gfx90a".
        major, _, _ = str(getattr(gpu, "compute_capability", "")).partition(".")
        return major.isdigit() and int(major) >= 8
    # Intel's AVX-512 BF16 is slower than its float32; only its AMX unit is faster.
    flag = "amx_bf16" if _read_cpu_info("vendor_id") == "GenuineIntel" else "avx512_bf16"
    return flag in _read_cpu_info("flags").split()


def find_gpu(*, required: bool = False) -> Any:
    """Return JAX's first GPU. Without one, return None, or raise UserError if `required`."""
    try:
        return jax.devices("gpu")[0]
    except RuntimeError as error:
        if required:
            raise UserError(
                "JAX finds no GPU. It needs an NVIDIA card with a driver (check with nvidia-smi) "
                'and its CUDA build: pip install "jax[cuda13]". Or set `device` to cpu. '
                f"JAX reports: {error}"
            ) from error
        return None


@contextmanager
def memory_errors() -> Iterator[None]:
    """Convert XLA's out-of-memory error, raised by any call that waits, to MemoryError."""
    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        if re.search("RESOURCE_EXHAUSTED|out of memory", str(error), re.I):
            raise MemoryError(str(error)) from error
        raise


def get_cpu_name() -> str:
    """Return the CPU's name. Virtual machines often hide its model, so numbers are added."""
    if name := _read_cpu_info("model name"):
        return f"{name} (family {_read_cpu_info('cpu family')}, model {_read_cpu_info('model')})"
    return platform.processor() or platform.machine()


@cache
def _read_cpu_info(key: str) -> str:
    """Return a field of Linux's /proc/cpuinfo, or "" on other platforms."""
    path = Path("/proc/cpuinfo")
    match = re.search(rf"^{key}\s*: (.*)$", path.read_text(), re.M) if path.exists() else None
    return match[1] if match else ""
