"""The cores and the memory that this process may use: the machine's, or less under the limits of a container.

On Linux, those limits are set on control groups. A group is also bound by every group above it. joblib reads only the
topmost group that it can see, and DuckDB only the process's own, so each misses the limit of a nested container.
"""

import math
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

_ROOT = Path("/")
_ASSUMED_MEMORY = 16 * 2**30  # bytes, on Windows, where Python cannot ask
_WORKING_COPIES = 4  # learning takes about this many times the memory of its features and links


def cores() -> int:
    """Return how many cores the process can keep busy."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_core_limits(_ROOT)])


def memory() -> int:
    """Return the bytes of memory that the process may use."""
    return container_memory() or _physical_memory()


def learnable_bytes() -> int:
    """Return the bytes of features and links that can be learned from in that memory."""
    return memory() // _WORKING_COPIES


def container_memory() -> int | None:
    """Return a container's limit in bytes, or None if nothing limits the process to less than the machine has."""
    physical = _physical_memory()
    return min((limit for limit in _memory_limits(_ROOT) if limit < physical), default=None)


def _physical_memory() -> int:
    if not hasattr(os, "sysconf"):
        return _ASSUMED_MEMORY
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@cache
def _core_limits(root: Path) -> tuple[int, ...]:
    """Return each group's quota of processor time, rounded up to whole cores. "max" and -1 stand for no limit."""
    limits = []
    for group in _groups(root, "cpu"):
        version_2 = _text(group / "cpu.max")
        version_1 = f"{_text(group / 'cpu.cfs_quota_us')} {_text(group / 'cpu.cfs_period_us')}"
        if stated := re.fullmatch(r"(?P<quota>[1-9]\d*) (?P<period>[1-9]\d*)", version_2 or version_1):
            limits.append(math.ceil(int(stated["quota"]) / int(stated["period"])))
    return tuple(limits)


@cache
def _memory_limits(root: Path) -> tuple[int, ...]:
    """Return each group's limit in bytes. Version 1 also tells that of the groups that a container cannot see."""
    limits = []
    for group in _groups(root, "memory"):
        limits += [_text(group / "memory.max"), _text(group / "memory.limit_in_bytes")]
        limits += re.findall(r"(?m)^hierarchical_memory_limit (\d+)$", _text(group / "memory.stat"))
    return tuple(int(limit) for limit in limits if limit.isdecimal())


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """Yield the folders of the process's own group and of those above it, as far up as they are mounted."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, own_group = line.split(":", 2)
        is_version_2 = not controllers  # it has one hierarchy for all controllers
        if not is_version_2 and controller not in controllers.split(","):
            continue
        lineage = [PurePosixPath(own_group), *PurePosixPath(own_group).parents]
        for top_group, folder in _mounts(root, None if is_version_2 else controller):
            yield from (folder / group.relative_to(top_group) for group in lineage if group.is_relative_to(top_group))


def _mounts(root: Path, controller: str | None) -> Iterator[tuple[str, Path]]:
    """Yield the top group and the folder of each mount of a controller of version 1, or for None of version 2."""
    for line in _text(root / "proc/self/mountinfo").splitlines():
        fields = line.split(" ")
        kind, _, options = fields[-3:]
        if kind == ("cgroup" if controller else "cgroup2") and controller in (None, *options.split(",")):
            yield _unescaped(fields[3]), root / _unescaped(fields[4]).lstrip("/")


def _unescaped(path: str) -> str:
    """Undo the octal escapes by which the list of mounts writes spaces and backslashes."""
    return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), path)


def _text(path: Path) -> str:
    """Return a file's text. One that is absent or closed to this process has none, and so sets no limit."""
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""
