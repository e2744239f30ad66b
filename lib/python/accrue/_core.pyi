from mpi4py import MPI

VERSION: str

class Error(RuntimeError):
    error_class: int

class Part:
    def __buffer__(self, flags: int, /) -> memoryview: ...

_Side = tuple[int, bytearray, bytearray, bytearray]

def integers(values: object, name: str, size: int, /) -> bytearray: ...
def comm_dup(comm: MPI.Comm, info: MPI.Info, made: MPI.Comm, /) -> None: ...
def transfer(
    comm: MPI.Comm,
    sendbuf: object,
    dest: int,
    sendtag: int,
    recvbuf: object,
    op: MPI.Op,
    source: int,
    recvtag: int,
    status: MPI.Status | None,
    blocks: bool,
    /,
) -> int: ...
def complete(request: int, status: MPI.Status | None, blocks: bool, /) -> bool: ...
def statistic(name: str, /) -> int: ...
def halo_lists(comm: MPI.Comm, info: MPI.Info, sends: _Side, recvs: _Side, /) -> int: ...
def halo_ghosts(
    comm: MPI.Comm,
    info: MPI.Info,
    count: int,
    ghosts: bytearray | None,
    ranks: bytearray,
    indices: bytearray,
    /,
) -> int: ...
def halo_ids(
    comm: MPI.Comm, info: MPI.Info, count: int, ids: bytearray, owned: bytearray | None, /
) -> int: ...
def halo_grid(
    comm: MPI.Comm,
    info: MPI.Info,
    ndims: int,
    start: bytearray,
    sizes: bytearray,
    periods: bytearray,
    owned_start: bytearray | None,
    owned_sizes: bytearray | None,
    /,
) -> int: ...
def halo_set_list(
    halo: int, is_sent: bool, k: int, count: int, first: int, indices: bytearray | None, /
) -> None: ...
def halo_extent(halo: int, /) -> tuple[int, int]: ...
def halo_boundary(halo: int, count: int, marks: bytearray, /) -> None: ...
def halo_free(halo: int, /) -> None: ...
def halo_move(
    halo: int,
    x: object,
    source: object,
    op: MPI.Op,
    to_ghosts: bool,
    read: int,
    written: int,
    blocks: bool,
    /,
) -> int: ...
def halo_exchange(
    halo: int,
    fields: tuple[tuple[object, MPI.Op, object], ...],
    direction: int,
    needed: int,
    nlists: int,
    blocks: bool,
    /,
) -> int: ...
def window_open(
    comm: MPI.Comm, info: MPI.Info, win: MPI.Win, sample: object, allocates: bool, count: int, /
) -> Part: ...
def window_free(win: MPI.Win, part: Part, /) -> None: ...
def window_access(
    win: MPI.Win,
    part: Part,
    origin: object,
    result: object,
    compare: object,
    target: int,
    disp: int,
    op: MPI.Op,
    counter: int,
    indices: bytearray | None,
    /,
) -> None: ...
def window_flush(win: MPI.Win, target: int = ..., /) -> None: ...
def window_fence(win: MPI.Win, /) -> None: ...
def window_take(win: MPI.Win, counter: int, count: int, blocks: bool, /) -> bool: ...
