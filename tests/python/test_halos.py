import gc

import accrue
import numpy as np
import pytest
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE
OWNED, GHOSTS = 40, 25


@pytest.mark.parametrize("index_type", ["i8", "i4", "u2", "i1"])
@pytest.mark.parametrize("row", [(), (3,), (2, 2)])
def test_random_ghosts_match_numpy(index_type, row):
    rng = np.random.default_rng(len(row))
    ranks, indices = rng.integers(0, SIZE, (SIZE, GHOSTS)), rng.integers(0, OWNED, (SIZE, GHOSTS))
    model = rng.integers(0, 99, (SIZE, OWNED + GHOSTS, *row)).astype("f8")
    x = np.asfortranarray(model[RANK].copy()) if index_type == "i4" else model[RANK].copy()
    ghosts = range(OWNED, OWNED + GHOSTS)
    with accrue.Halo.ghosts(
        WORLD, ranks[RANK].astype(index_type), indices[RANK].astype(index_type), ghosts
    ) as halo:
        halo.accumulate(x)
        np.add.at(model, (ranks, indices), model[:, OWNED:].copy())
        assert np.array_equal(x, model[RANK])
        halo.iupdate(x).wait()
        assert np.array_equal(x[OWNED:], model[ranks[RANK], indices[RANK]])


def test_ghosts_may_be_an_array_of_their_own():
    owners, ghosts = np.zeros((3, 2)), np.ones((2, 2))
    with accrue.Halo.ghosts(WORLD, owner_ranks=[NEXT, NEXT], owner_indices=[2, 2]) as halo:
        halo.accumulate(owners, source=ghosts)
        halo.update(ghosts, source=owners)
        assert halo.extent == (2, 3) and owners.sum() == 4 and (ghosts == 2).all()
        with pytest.raises(ValueError, match="differ"):
            halo.accumulate(owners, source=ghosts.astype("f4"))


def test_lists_carry_shifted_fields():
    x, tags = np.arange(8.0).reshape(4, 2) + 10 * RANK, np.full(4, RANK, "i2")
    with accrue.Halo.lists(WORLD, {NEXT: []}, [(PREVIOUS, np.array([]))]) as halo:
        halo.set_send_list(0, range(2, 4))
        halo.set_recv_list(0, np.array([1, 9, 0])[::2])
        fields = [accrue.Field(x, MPI.REPLACE, np.array([[100.0, 0]])), accrue.Field(tags)]
        halo.exchange(fields, accrue.TO_GHOSTS)
        assert (x[2:] - 10 * NEXT).tolist() == [[102, 3], [100, 1]] and tags[3] == RANK + NEXT
        with pytest.raises(ValueError, match="shifts must be 1"):
            halo.iexchange([accrue.Field(x, shifts=np.zeros(1))], accrue.TO_OWNERS)


def test_ids_are_shared_or_owned():
    ids = np.array([2**40, -1, RANK], "i8")
    with accrue.Halo.shared(WORLD, ids) as halo:
        x = np.ones(3, "c16")
        with halo.iaccumulate(x):
            x[2] = 5
        assert x.tolist() == [SIZE, 1, 5] and list(halo.boundary(3)) == [SIZE > 1, 0, 0]
    for owned in (np.full(3, accrue.ANY_OWNER), [accrue.ANY_OWNER] * 3):
        with accrue.Halo.owned(WORLD, ids, owned):
            assert list(owned) == [RANK == 0, 1, 1]


def test_a_grid_takes_arrays_of_its_shape():
    block = {"start": (4 * RANK - 1, 0), "sizes": (6, 3), "periods": (4 * SIZE, 0)}
    with accrue.Halo.grid(WORLD, **block) as halo:
        x = np.ones((6, 3, 2))
        halo.accumulate(x)
        assert x[:, 1, 1].tolist() == [2, 2, 1, 1, 2, 2]
        with pytest.raises(ValueError, match="C order"):
            halo.accumulate(np.ones((3, 6)).T)
    with accrue.Halo.grid(WORLD, **block, owned_start=(4 * RANK, 0), owned_sizes=(4, 3)) as halo:
        x = np.full((6, 3), RANK)
        halo.update(x)
        assert x[:, 2].tolist() == [PREVIOUS] + 4 * [RANK] + [NEXT]


def test_a_bad_plan_fails_on_every_rank():
    is_culprit = RANK == SIZE - 1
    for bad, error, text in [
        (np.array([2**32]), OverflowError, r"owner_indices\[0\] does not fit"),
        (np.array([0.5]), TypeError, "must hold integers"),
        ([0, 0], ValueError, "differ in length"),
        ([-1], accrue.Error, r"owner_indices\[0\] is -1"),
    ]:
        with pytest.raises(error, match=text):
            accrue.Halo.ghosts(WORLD, [0], bad if is_culprit else [0])


def test_a_short_array_and_a_freed_halo_are_refused():
    with accrue.Halo.ghosts(WORLD, [NEXT], [5]) as halo, pytest.raises(IndexError, match="uses 6"):
        halo.accumulate(np.zeros(5))
    with pytest.raises(accrue.Error, match="HALO_NULL"):
        halo.accumulate(np.zeros(6))


def test_one_rank_may_drop_a_halo_alone():
    halo = accrue.Halo.shared(WORLD, [0])
    if RANK == 0:
        del halo
        gc.collect()
    assert WORLD.allreduce(1) == SIZE
