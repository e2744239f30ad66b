"""Halos: plans that say which rows of an array go to whom."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from math import prod
from typing import NamedTuple, Union

from mpi4py import MPI

from accrue import _core
from accrue._arrays import Array, Integers, agreed, integers, pin
from accrue._messages import Request

TO_OWNERS = 0
TO_GHOSTS = 1
ANY_OWNER = 2

Lists = Union[Mapping[int, Integers], Iterable[tuple[int, Integers]]]
_move = _core.halo_move


class Field(NamedTuple):
    """One array of an exchange. `shifts` has a row for each list that this rank sends."""

    array: Array
    op: MPI.Op = MPI.SUM
    shifts: Array = None


def _alike(**arrays: Integers) -> list[bytearray]:
    converted = [integers(values, name) for name, values in arrays.items()]
    if len({len(values) for values in converted}) > 1:
        raise ValueError(f"{', '.join(arrays)} differ in length")
    return converted


def _side(lists: Lists, name: str) -> tuple[int, bytearray, bytearray, bytearray]:
    pairs = list(lists.items() if isinstance(lists, Mapping) else lists)
    indices = [integers(values, f"a list of {name}") for _, values in pairs]
    offsets = accumulate((len(values) // 4 for values in indices), initial=0)
    ranks = integers([rank for rank, _ in pairs], name)
    return len(pairs), ranks, integers(offsets, name), bytearray().join(indices)


def _flattened(x: Array, view: memoryview, rows: int) -> Array:
    width = view.nbytes // view.itemsize // max(rows, 1)
    if hasattr(x, "reshape"):  # which, unlike a cast, takes complex numbers and empty arrays
        return x.reshape(rows, width)
    raw: Array = view.cast("B")
    return raw.cast(view.format, (rows, width))


class Halo:
    """A plan for exchanges in which row `x[i]` of an array is an entry.

    The constructors are collective, and a bad argument raises the same error on every rank. Use it
    as a context manager, or call `free`: the garbage collector never does.
    """

    __slots__ = ("_handle", "_extent", "_nlists", "_grid")

    def __init__(
        self, handle: int, nlists: tuple[int, int] = (0, 0), grid: tuple[int, ...] = ()
    ) -> None:
        self._handle = handle
        self._extent: tuple[int, int] | None = None
        self._nlists = nlists
        self._grid = grid

    @classmethod
    def lists(
        cls, comm: MPI.Comm, sends: Lists, recvs: Lists, info: MPI.Info = MPI.INFO_NULL
    ) -> Halo:
        """From lists that both sides know, as pairs of a rank and indices, or as a dict.

        A sum sends the rows in `sends`, and adds into those in `recvs`. The n-th list to a rank
        pairs with its n-th list from this one.
        """
        out, into = agreed(comm, lambda: (_side(sends, "sends"), _side(recvs, "recvs")))
        return cls(_core.halo_lists(comm, info, out, into), (out[0], into[0]))

    @classmethod
    def ghosts(
        cls,
        comm: MPI.Comm,
        owner_ranks: Integers,
        owner_indices: Integers,
        ghosts: Integers = None,
        info: MPI.Info = MPI.INFO_NULL,
    ) -> Halo:
        """Row `ghosts[i]`, or else `i`, is a ghost of `owner_indices[i]` on `owner_ranks[i]`."""
        given = {} if ghosts is None else {"ghosts": ghosts}
        ranks, indices, *rows = agreed(
            comm, lambda: _alike(owner_ranks=owner_ranks, owner_indices=owner_indices, **given)
        )
        return cls(
            _core.halo_ghosts(
                comm, info, len(ranks) // 4, rows[0] if rows else None, ranks, indices
            )
        )

    @classmethod
    def shared(cls, comm: MPI.Comm, ids: Integers, info: MPI.Info = MPI.INFO_NULL) -> Halo:
        """A sum leaves all rows with one id with their total. Negative ids stay out."""
        wide = agreed(comm, lambda: integers(ids, "ids", 8))
        return cls(_core.halo_ids(comm, info, len(wide) // 8, wide, None))

    @classmethod
    def owned(
        cls, comm: MPI.Comm, ids: Integers, owned: Integers, info: MPI.Info = MPI.INFO_NULL
    ) -> Halo:
        """Ghosts and owners from ids. `owned[i]` is 1, 0 or `ANY_OWNER`, and is left as 1 or 0."""

        def check() -> tuple[bytearray, bytearray]:
            wide, claims = integers(ids, "ids", 8), integers(owned, "owned")
            if len(wide) != 2 * len(claims):
                raise ValueError("ids, owned differ in length")
            if not hasattr(owned, "__setitem__") or getattr(pin(owned), "readonly", False):
                raise ValueError("owned is read-only")
            return wide, claims

        wide, claims = agreed(comm, check)
        halo = cls(_core.halo_ids(comm, info, len(wide) // 8, wide, claims))
        marks = memoryview(claims).cast("i")
        if hasattr(owned, "flat"):
            owned.flat = marks
        else:
            for i, mark in enumerate(marks):
                owned[i] = mark
        return halo

    @classmethod
    def grid(
        cls,
        comm: MPI.Comm,
        start: Integers,
        sizes: Integers,
        periods: Integers,
        owned_start: Integers = None,
        owned_sizes: Integers = None,
        info: MPI.Info = MPI.INFO_NULL,
    ) -> Halo:
        """For a block of a grid, in C order. Arrays have shapes that begin with `sizes`.

        `periods` is 0 on an axis that is not periodic. With an owned box, the other points are
        ghosts. Without one, a sum leaves every copy of a point with the total.
        """
        box = {}
        if owned_start is not None or owned_sizes is not None:
            box = {"owned_start": owned_start, "owned_sizes": owned_sizes}
        first, shape, wraps, *own = agreed(
            comm, lambda: _alike(start=start, sizes=sizes, periods=periods, **box)
        )
        handle = _core.halo_grid(
            comm,
            info,
            len(first) // 4,
            first,
            shape,
            wraps,
            own[0] if own else None,
            own[1] if own else None,
        )
        return cls(handle, grid=tuple(memoryview(shape).cast("i")))

    @property
    def extent(self) -> tuple[int, int]:
        """The rows that the arrays of ghosts and of owners need."""
        if self._extent is None:
            self._extent = _core.halo_extent(self._handle)
        return self._extent

    def boundary(self, count: int) -> memoryview:
        """For each of the first `count` rows, 1 if another rank has to do with it, else 0."""
        marks = bytearray(4 * count)
        _core.halo_boundary(self._handle, count, marks)
        return memoryview(marks).cast("i")

    def _set_list(self, is_sent: bool, k: int, indices: Integers) -> None:
        self._extent = None
        if isinstance(indices, range) and indices.step == 1:
            _core.halo_set_list(self._handle, is_sent, k, len(indices), indices.start, None)
        else:
            rows = integers(indices, "indices")
            _core.halo_set_list(self._handle, is_sent, k, len(rows) // 4, 0, rows)

    def set_send_list(self, k: int, indices: Integers) -> None:
        """Replace send list `k` of a halo from `lists`. It is local, and a range takes no time."""
        self._set_list(True, k, indices)

    def set_recv_list(self, k: int, indices: Integers) -> None:
        """Replace receive list `k` likewise."""
        self._set_list(False, k, indices)

    def _rows(self, x: Array) -> Array:
        """A grid's array, with a row for each point."""
        if not self._grid or x is None:
            return x
        view = memoryview(x)
        if (
            view.shape is None
            or view.shape[: len(self._grid)] != self._grid
            or not view.c_contiguous
        ):
            raise ValueError(f"the array must be in C order, with a shape that begins {self._grid}")
        return x if len(self._grid) == 1 else _flattened(x, view, prod(self._grid))

    def accumulate(self, x: Array, op: MPI.Op = MPI.SUM, source: Array = None) -> None:
        """Reduce ghosts into their owners in `x`, or every copy of a point into all of them.

        What is sent comes from `source`, or else from `x` as it was before the call.
        """
        ghosts, owners = self._extent or self.extent
        if self._grid:
            x, source = self._rows(x), self._rows(source)
        _move(self._handle, x, source, op, False, ghosts, owners, True)

    def update(self, x: Array, source: Array = None) -> None:
        """Copy owners, from `source` or else from `x`, to their ghosts in `x`."""
        ghosts, owners = self._extent or self.extent
        if self._grid:
            x, source = self._rows(x), self._rows(source)
        _move(self._handle, x, source, MPI.REPLACE, True, owners, ghosts, True)

    def iaccumulate(self, x: Array, op: MPI.Op = MPI.SUM, source: Array = None) -> Request:
        """Start `accumulate`. `x` changes only in the call that completes it."""
        ghosts, owners = self.extent
        x = pin(self._rows(x))
        return Request(
            _move(self._handle, x, self._rows(source), op, False, ghosts, owners, False), x
        )

    def iupdate(self, x: Array, source: Array = None) -> Request:
        """Start `update`. `x` changes only in the call that completes it."""
        ghosts, owners = self.extent
        x, source = pin(self._rows(x)), self._rows(source)
        return Request(_move(self._handle, x, source, MPI.REPLACE, True, owners, ghosts, False), x)

    def _exchange(
        self, fields: Sequence[Field], direction: int, blocks: bool
    ) -> tuple[int, object]:
        given = tuple((pin(self._rows(x)), op, shifts) for x, op, shifts in fields)
        nlists = self._nlists[direction == TO_GHOSTS]
        return _core.halo_exchange(
            self._handle, given, direction, max(self.extent), nlists, blocks
        ), given

    def exchange(self, fields: Sequence[Field], direction: int) -> None:
        """Exchange several arrays in place, `TO_OWNERS` or `TO_GHOSTS`, all together."""
        self._exchange(fields, direction, True)

    def iexchange(self, fields: Sequence[Field], direction: int) -> Request:
        """Start `exchange`."""
        return Request(*self._exchange(fields, direction, False))

    def free(self) -> None:
        """Free it, unless that has been done. Every rank should."""
        if self._handle:
            _core.halo_free(self._handle)
            self._handle, self._extent = 0, None

    def __enter__(self) -> Halo:
        return self

    def __exit__(self, *exception: object) -> None:
        self.free()
