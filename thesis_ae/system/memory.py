"""The memory limit of this process, and a check of a job's requirement against it."""

import os
import re
import resource
from contextlib import suppress
from pathlib import Path

from thesis_ae.errors import UserError

CGROUP_MEMBERSHIP_FILE = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


def get_memory_limit() -> int:
    """Return the smallest of physical memory, `ulimit` and the cgroup limits, in bytes."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for path in _list_cgroup_limit_files():
        with suppress(OSError, ValueError):  # without a limit, the file is missing or says "max"
            limits.append(int(path.read_text()))
    return min(limit for limit in limits if limit > 0)


def _list_cgroup_limit_files() -> list[Path]:
    """Return the limit files of this process's cgroup (v1 or v2) and of its ancestors."""
    membership = CGROUP_MEMBERSHIP_FILE.read_text() if CGROUP_MEMBERSHIP_FILE.exists() else ""
    return [
        CGROUP_ROOT / controller / group / ("memory.limit_in_bytes" if controller else "memory.max")
        for controller, leaf in re.findall(r"^\d+:(memory|):/(.*)$", membership, re.M)
        for group in (leaf, *Path(leaf).parents)
    ]


def check_memory(
    required_bytes: float, operation: str, hint: str, available_bytes: float | None = None
) -> None:
    """Raise UserError if `operation` needs more memory than is available.

    Parameters
    ----------
    required_bytes : float
        An estimate of the peak memory.
    operation : str
        The subject of the error message, such as "Training these layers".
    hint : str
        A sentence that says how to need less.
    available_bytes : float, default=None
        If None, `get_memory_limit()`.
    """
    available_bytes = available_bytes or get_memory_limit()
    if required_bytes > available_bytes:
        raise UserError(
            f"{operation} needs about {required_bytes / 1e9:.1f} GB, and there are "
            f"{available_bytes / 1e9:.1f} GB. {hint}"
        )
