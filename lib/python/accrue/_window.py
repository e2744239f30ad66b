"""One-sided calls."""

from __future__ import annotations

from array import array

from mpi4py import MPI

from accrue import _core
from accrue._arrays import Array, Integers, agreed, integers

_access = _core.window_access
_NO_COUNTER = -1


class Window:
    """An array on each rank, which all ranks may add into and read without its owner's help.

    A displacement counts values from the start of the target's array. An origin is free when its
    call returns, and a result is valid after the next `flush` or `fence`. Use it as a context
    manager, or call `free` on every rank: the garbage collector never does.
    """

    __slots__ = ("win", "_part", "_array", "_results")
    _open: set[Window] = set()

    def __init__(self, win: MPI.Win, part: _core.Part, exposed: Array) -> None:
        self.win = win
        self._part = part
        self._array = exposed
        self._results: dict[int, list[object]] = {}
        self._open.add(self)

    @classmethod
    def allocate(
        cls, comm: MPI.Comm, count: int, dtype: object = "d", info: MPI.Info = MPI.INFO_NULL
    ) -> Window:
        """With `count` zeros on this rank, which the ranks of a node update directly. Collective.

        `dtype` is a type code of the `array` module, or one of NumPy's types.
        """

        def sample() -> Array:
            if isinstance(dtype, str) and len(dtype) == 1:
                return array(dtype)
            import numpy

            kind: Array = dtype
            return numpy.empty(0, kind)

        win = MPI.Win()
        part = _core.window_open(comm, info, win, agreed(comm, sample), True, count)
        return cls(win, part, part)

    @classmethod
    def create(cls, comm: MPI.Intracomm, x: Array, info: MPI.Info = MPI.INFO_NULL) -> Window:
        """Over a contiguous array of the program's, which it keeps alive. Collective."""

        def check() -> memoryview:
            view = memoryview(x)
            if view.readonly or not view.c_contiguous:
                raise ValueError("a window's array must be writable and contiguous")
            return view

        view = agreed(comm, check)
        win = MPI.Win.Create(view, view.itemsize, info, comm)
        win.Set_errhandler(MPI.ERRORS_RETURN)
        try:
            return cls(win, _core.window_open(comm, info, win, view, False, 0), view)
        except _core.Error:
            win.Free()
            raise

    @property
    def local(self) -> memoryview:
        """This rank's array, for `numpy.asarray`. Updates show after a fence or notification."""
        return memoryview(self._array)

    def accumulate(
        self,
        origin: Array,
        target: int,
        disp: int = 0,
        op: MPI.Op = MPI.SUM,
        notify: int | None = None,
    ) -> None:
        """Reduce `origin` into the target's array, then raise its counter `notify`, if given."""
        if notify is not None and notify < 0:
            raise ValueError(f"notify is {notify}, which is negative")
        counter = _NO_COUNTER if notify is None else notify
        _access(self.win, self._part, origin, None, None, target, disp, op, counter, None)

    def accumulate_indexed(
        self, origin: Array, target: int, indices: Integers, disp: int = 0, op: MPI.Op = MPI.SUM
    ) -> None:
        """Reduce row `i` of `origin` into the one `indices[i]` rows past `disp`."""
        rows = integers(indices, "indices")
        _access(self.win, self._part, origin, None, None, target, disp, op, _NO_COUNTER, rows)

    def _fetch(
        self, origin: Array, result: Array, compare: Array, target: int, disp: int, op: MPI.Op
    ) -> None:
        held = memoryview(result)
        _access(self.win, self._part, origin, held, compare, target, disp, op, _NO_COUNTER, None)
        self._results.setdefault(target, []).append(held)

    def get(self, result: Array, target: int, disp: int = 0) -> None:
        """Fill `result` from the target's array."""
        self._fetch(None, result, None, target, disp, MPI.NO_OP)

    def get_accumulate(
        self, origin: Array, result: Array, target: int, disp: int = 0, op: MPI.Op = MPI.SUM
    ) -> None:
        """Do both `get` and `accumulate`, atomically for each value."""
        self._fetch(origin, result, None, target, disp, op)

    fetch_and_op = get_accumulate

    def compare_and_swap(
        self, origin: Array, compare: Array, result: Array, target: int, disp: int = 0
    ) -> None:
        """Fetch one integer into `result`, and store `origin` there if it equals `compare`."""
        self._fetch(memoryview(origin), result, memoryview(compare), target, disp, MPI.REPLACE)

    def flush(self, target: int | None = None) -> None:
        """Complete this rank's calls on `target`, or on all."""
        if target is None:
            done, self._results = self._results, {}
            _core.window_flush(self.win)
        else:
            done = {target: self._results.pop(target, [])}
            _core.window_flush(self.win, target)
        del done  # only now may they go

    def fence(self) -> None:
        """Complete every rank's calls. Collective."""
        done, self._results = self._results, {}
        _core.window_fence(self.win)
        del done

    def wait_notify(self, counter: int = 0, count: int = 1) -> None:
        """Wait until this rank's `counter` holds `count`, and take that many off."""
        _core.window_take(self.win, counter, count, True)

    def test_notify(self, counter: int = 0, count: int = 1) -> bool:
        """Do the same only if it takes no waiting, and say whether it did."""
        return _core.window_take(self.win, counter, count, False)

    def free(self) -> None:
        """Complete all calls and free it, unless that has been done. Collective."""
        if self in self._open:
            _core.window_free(self.win, self._part)
            self._array, self._results = None, {}
            self._open.discard(self)

    def __enter__(self) -> Window:
        return self

    def __exit__(self, *exception: object) -> None:
        self.free()
