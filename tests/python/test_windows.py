import accrue
import numpy as np
import pytest
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE


@pytest.fixture(params=["allocated", "created"])
def window(request):
    if request.param == "allocated":
        made = accrue.Window.allocate(WORLD, 12, np.int64)
    else:
        made = accrue.Window.create(WORLD, np.zeros((4, 3), np.int64))
    with made:
        yield made


def local(window):
    return np.asarray(window.local).ravel().tolist()


def test_updates_and_notifications_arrive(window):
    window.accumulate_indexed(np.ones((3, 3), np.int64), NEXT, np.array([3, 0, 3]))
    window.accumulate(np.arange(6)[::2], NEXT, 4, notify=2)
    window.wait_notify(2)
    assert local(window) == [1, 1, 1, 0, 0, 2, 4, 0, 0, 2, 2, 2] and not window.test_notify(2)


def test_fetches_are_atomic_and_ordered(window):
    ticket, old, seen = np.zeros(1, np.int64), np.zeros(1, np.int64), np.zeros((2, 2), np.int64)
    window.fetch_and_op(np.ones(1, np.int64), ticket, 0)
    window.compare_and_swap(np.array([7]), np.array([0]), old, NEXT, 5)
    window.get(seen[:, 1], NEXT, 4)
    window.get(np.zeros(12, np.int64), NEXT)  # dropped at once
    window.flush()
    assert sorted(WORLD.allgather(ticket[0])) == list(range(SIZE))
    assert old[0] == 0 and seen.tolist() == [[0, 0], [0, 7]]


def test_an_origin_may_overlap_its_target(window):
    values = np.asarray(window.local).ravel()
    values[:] = 1
    window.accumulate(values[:11], RANK, 1)
    window.fence()
    assert values.tolist() == [1] + 11 * [2]


def test_bad_calls_are_named(window):
    with pytest.raises(TypeError, match="origin has the format 'd'"):
        window.accumulate(np.ones(1), 0)
    with pytest.raises(accrue.Error, match="outside the window"):
        window.get(np.zeros(13, np.int64), 0)
    with pytest.raises(ValueError, match="a row for each index"):
        window.accumulate_indexed(np.ones(2, np.int64), 0, [1, 2, 3])
    window.fence()
    assert not any(local(window))


def test_an_array_outlives_its_window():
    with accrue.Window.allocate(WORLD, 5000) as window:
        values = np.asarray(window.local)
        window.accumulate(np.full(5000, RANK + 1.0), NEXT)
    assert (values == PREVIOUS + 1).all()
    with pytest.raises(accrue.Error, match="MPI_WIN_NULL"):
        window.flush()
