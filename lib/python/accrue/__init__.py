"""Receives that add, halo sums and one-sided calls, for mpi4py programs.

Communicators, ops and statuses are mpi4py's. An array is any buffer of numbers, such as NumPy's,
with any strides, and gives its own datatype.
"""

from accrue._core import VERSION as __version__
from accrue._core import Error, statistic
from accrue._halo import ANY_OWNER, TO_GHOSTS, TO_OWNERS, Field, Halo
from accrue._messages import (
    Request,
    dup,
    irecv_accumulate,
    isend_accumulate,
    isendrecv_accumulate,
    recv_accumulate,
    send_accumulate,
    sendrecv_accumulate,
)
from accrue._window import Window

__all__ = [
    "ANY_OWNER",
    "TO_GHOSTS",
    "TO_OWNERS",
    "Error",
    "Field",
    "Halo",
    "Request",
    "Window",
    "__version__",
    "dup",
    "irecv_accumulate",
    "isend_accumulate",
    "isendrecv_accumulate",
    "recv_accumulate",
    "send_accumulate",
    "sendrecv_accumulate",
    "statistic",
]
