"""Checking and holding arguments."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from typing import Any, TypeVar

from mpi4py import MPI

from accrue import _core

# Any buffer. NumPy's arrays do not declare that they are one before Python 3.12.
Array = Any
# A buffer of any integer type, or an iterable of ints.
Integers = Any
_Checked = TypeVar("_Checked")


def pin(value: Array) -> object:
    """What keeps an array alive and in place. Anything else is left for the call to refuse."""
    try:
        return memoryview(value)
    except TypeError:
        return value


def integers(values: Integers, name: str, size: int = 4) -> bytearray:
    """The values as C's, each checked to fit in `size` bytes."""
    pinned = pin(values)
    return _core.integers(
        pinned if isinstance(pinned, memoryview) else array("q", values), name, size
    )


def agreed(comm: MPI.Comm, check: Callable[[], _Checked]) -> _Checked:
    """Run a collective call's checks, and raise on every rank if they fail on any."""
    if not isinstance(comm, MPI.Intracomm):
        raise TypeError(f"comm is a {type(comm).__name__}, not an MPI.Intracomm")
    failure: Exception | None = None
    try:
        checked = check()
    except (TypeError, ValueError, OverflowError) as error:
        failure = error
    culprit = comm.allreduce(comm.rank if failure else comm.size, MPI.MIN)
    if culprit < comm.size:
        raise comm.bcast(failure, culprit)
    return checked
