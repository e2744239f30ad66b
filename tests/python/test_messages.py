import array
import gc
import threading
import weakref

import accrue
import numpy as np
import pytest
from mpi4py import MPI

RANK, SIZE = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE
TYPES = ["i1", "u2", "i4", "i8", "u8", "f4", "f8", "g", "c8", "c16"]


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_is_summed(comm, dtype):
    received = np.arange(10).astype(dtype)
    accrue.sendrecv_accumulate(comm, np.full(10, RANK + 1, dtype), NEXT, received, PREVIOUS)
    assert np.array_equal(received, np.arange(10) + PREVIOUS + 1)


def random_view(rng, shape):
    """A view with that shape, in any order of axes and with any steps, and its base."""
    order = rng.permutation(len(shape))
    steps = rng.choice([1, 1, 2, -1, -3], len(shape))
    base = rng.integers(0, 100, [shape[d] * abs(steps[d]) for d in order]).astype("f8")
    return base.transpose(np.argsort(order))[tuple(slice(None, None, s) for s in steps)], base


def test_random_strides_match_numpy(comm):
    for case in range(100):
        shape = np.random.default_rng(case).integers(1, 30 if case % 9 else 3, 1 + case % 3)
        sent, _ = random_view(np.random.default_rng([case, RANK]), shape)
        incoming, _ = random_view(np.random.default_rng([case, PREVIOUS]), shape)
        received, base = random_view(np.random.default_rng([case, SIZE]), shape)
        model, expected = random_view(np.random.default_rng([case, SIZE]), shape)
        model[...] = np.maximum(model, incoming)
        accrue.sendrecv_accumulate(comm, sent, NEXT, received, PREVIOUS, MPI.MAX)
        assert np.array_equal(base, expected), case


def test_other_buffers_in_place_and_status(comm):
    values, status = array.array("i", [RANK, 5]), MPI.Status()
    accrue.sendrecv_accumulate(comm, MPI.IN_PLACE, NEXT, values, sendtag=7, status=status)
    assert list(values) == [RANK + PREVIOUS, 10]
    assert (status.source, status.tag, status.Get_count(MPI.INT)) == (PREVIOUS, 7, 2)


def test_a_plain_send_pairs_with_it():
    received = np.ones(50000)
    request = MPI.COMM_WORLD.Isend(np.full(50000, 2.0), NEXT)
    accrue.recv_accumulate(MPI.COMM_WORLD, received, PREVIOUS)
    request.Wait()
    assert (received == 3).all()


def test_a_request_keeps_its_arrays(comm):
    received, resizable = np.ones(100000), bytearray(3)
    alive = weakref.ref(received)
    requests = [accrue.irecv_accumulate(comm, x, PREVIOUS) for x in (received, resizable)]
    del received
    gc.collect()
    with pytest.raises(BufferError):
        resizable.append(0)
    assert alive() is not None
    with accrue.isend_accumulate(comm, np.ones(100000), NEXT):
        requests[0].wait()
    accrue.send_accumulate(comm, b"abc", NEXT)
    while not requests[1].test():
        pass
    resizable.append(0)
    assert alive() is None and resizable == b"abc\0" and requests[0].test()


def test_a_wait_lets_other_threads_run(comm):
    received = np.zeros(1)
    thread = threading.Timer(0.05, accrue.send_accumulate, (comm, np.ones(1), RANK))
    thread.start()
    accrue.recv_accumulate(comm, received, RANK)
    thread.join()
    assert received[0] == 1


def test_an_op_of_pythons_is_called(comm):
    def blend(incoming, held, _):
        np.frombuffer(held)[:] += 10 * np.frombuffer(incoming)

    op, received = MPI.Op.Create(blend), np.ones(4)
    with accrue.isendrecv_accumulate(comm, np.arange(4.0), NEXT, received, op=op):
        pass
    op.Free()
    assert list(received) == [1, 11, 21, 31]


def test_bad_arguments_are_named(comm):
    good = np.zeros(3)
    repeated = np.lib.stride_tricks.as_strided(good, (3,), (0,))
    for bad, error, text in [
        ([0.0], TypeError, "recvbuf is a list"),
        (bytes(8), ValueError, "recvbuf is read-only"),
        (good.astype(">f8"), TypeError, "format '>d'"),
        (good.astype("f2"), TypeError, "format 'e'"),
        (repeated, ValueError, "overlap"),
    ]:
        with pytest.raises(error, match=text):
            accrue.recv_accumulate(comm, bad)
    with pytest.raises(TypeError, match="MPI.Op"):
        accrue.recv_accumulate(comm, good, op=sum)
    with pytest.raises(accrue.Error, match="dest is 99") as raised:
        accrue.send_accumulate(comm, good, 99)
    assert raised.value.error_class == MPI.ERR_RANK
    with pytest.raises(accrue.Error, match="message from rank"):
        accrue.sendrecv_accumulate(comm, np.ones(4), NEXT, good, PREVIOUS)
