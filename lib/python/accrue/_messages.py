"""Point-to-point calls, and the requests that non-blocking calls give."""

from __future__ import annotations

from typing import TypeVar

from mpi4py import MPI

from accrue import _core
from accrue._arrays import Array, pin

_Comm = TypeVar("_Comm", bound=MPI.Comm)
_IN_PLACE = MPI.IN_PLACE
_transfer = _core.transfer


class Request:
    """An operation under way. It keeps its arrays alive until it completes, even if it is dropped.

    As a context manager it waits at the end of the block.
    """

    __slots__ = ("_handle", "_arrays")
    _pending: set[Request] = set()

    def __init__(self, handle: int, *arrays: object) -> None:
        self._handle = handle
        self._arrays = arrays
        self._pending.add(self)

    def _complete(self, status: MPI.Status | None, blocks: bool) -> bool:
        if status is not None and not isinstance(status, MPI.Status):
            raise TypeError(f"status is a {type(status).__name__}, not an MPI.Status")
        handle, self._handle = self._handle, 0
        if not handle and self in self._pending:
            raise RuntimeError("another thread is completing this request")
        done = True  # one that fails is over too
        try:
            done = _core.complete(handle, status, blocks)
        finally:
            if done:
                self._arrays = ()
                self._pending.discard(self)
            else:
                self._handle = handle
        return done

    def wait(self, status: MPI.Status | None = None) -> None:
        """Return once it is complete."""
        self._complete(status, True)

    def test(self, status: MPI.Status | None = None) -> bool:
        """Complete it if that takes no waiting, and say whether it is complete."""
        return self._complete(status, False)

    def __enter__(self) -> Request:
        return self

    def __exit__(self, *exception: object) -> None:
        self.wait()


def dup(comm: _Comm, info: MPI.Info = MPI.INFO_NULL) -> _Comm:
    """Duplicate a communicator onto Accrue's engine. Collective; free it with its `Free`.

    Accumulate calls on it are faster for short messages, and pair only with each other.
    """
    made = type(comm)() if isinstance(comm, MPI.Comm) else MPI.Comm()
    _core.comm_dup(comm, info, made)
    return made


def sendrecv_accumulate(
    comm: MPI.Comm,
    sendbuf: Array,
    dest: int,
    recvbuf: Array,
    source: int = MPI.ANY_SOURCE,
    op: MPI.Op = MPI.SUM,
    sendtag: int = 0,
    recvtag: int = MPI.ANY_TAG,
    status: MPI.Status | None = None,
) -> None:
    """Send `sendbuf`, and reduce an incoming message into `recvbuf`.

    If `sendbuf` is `MPI.IN_PLACE`, `recvbuf` is sent as it was before the call.
    """
    sent = None if sendbuf is _IN_PLACE else sendbuf
    _transfer(comm, sent, dest, sendtag, recvbuf, op, source, recvtag, status, True)


def recv_accumulate(
    comm: MPI.Comm,
    recvbuf: Array,
    source: int = MPI.ANY_SOURCE,
    op: MPI.Op = MPI.SUM,
    tag: int = MPI.ANY_TAG,
    status: MPI.Status | None = None,
) -> None:
    """Receive a message and reduce it into `recvbuf`. The sender's values must have its type."""
    _transfer(comm, ..., 0, 0, recvbuf, op, source, tag, status, True)


def send_accumulate(comm: MPI.Comm, sendbuf: Array, dest: int, tag: int = 0) -> None:
    """Send to an accumulating receive, which chooses the op."""
    _transfer(comm, sendbuf, dest, tag, ..., MPI.SUM, 0, 0, None, True)


def isendrecv_accumulate(
    comm: MPI.Comm,
    sendbuf: Array,
    dest: int,
    recvbuf: Array,
    source: int = MPI.ANY_SOURCE,
    op: MPI.Op = MPI.SUM,
    sendtag: int = 0,
    recvtag: int = MPI.ANY_TAG,
) -> Request:
    """Start `sendrecv_accumulate`. Leave both arrays alone until it completes."""
    sent, received = None if sendbuf is _IN_PLACE else pin(sendbuf), pin(recvbuf)
    handle = _transfer(comm, sent, dest, sendtag, received, op, source, recvtag, None, False)
    return Request(handle, sent, received)


def irecv_accumulate(
    comm: MPI.Comm,
    recvbuf: Array,
    source: int = MPI.ANY_SOURCE,
    op: MPI.Op = MPI.SUM,
    tag: int = MPI.ANY_TAG,
) -> Request:
    """Start `recv_accumulate`. Neither read nor write `recvbuf` until it completes."""
    received = pin(recvbuf)
    return Request(_transfer(comm, ..., 0, 0, received, op, source, tag, None, False), received)


def isend_accumulate(comm: MPI.Comm, sendbuf: Array, dest: int, tag: int = 0) -> Request:
    """Start `send_accumulate`. Do not change `sendbuf` until it completes."""
    sent = pin(sendbuf)
    return Request(_transfer(comm, sent, dest, tag, ..., MPI.SUM, 0, 0, None, False), sent)
