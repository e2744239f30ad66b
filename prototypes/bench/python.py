"""Times whole steps from Python against the best NumPy way, and prints gains.

usage: mpiexec -n 2 --bind-to core python python.py
"""

from __future__ import annotations

from collections.abc import Callable
from statistics import median

import accrue
import numpy as np
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
PEER = 1 - WORLD.rank
Step = Callable[[], object]


def sample(step: Step, repeats: int) -> float:
    WORLD.Barrier()
    start = MPI.Wtime()
    for _ in range(repeats):
        step()
    return float(WORLD.allreduce(MPI.Wtime() - start, MPI.MAX)) / repeats


def race(label: str, subject: Step, *baselines: Step) -> None:
    """The contenders take turns, as the machine's speed drifts."""
    steps = (subject, *baselines)
    repeats = [max(1, int(1e-3 / sample(step, 3))) for step in steps]
    rounds = [[sample(step, repeats[k]) for k, step in enumerate(steps)] for _ in range(15)]
    gain = min(median(r[k] / r[0] for r in rounds) for k in range(1, len(steps)))
    if WORLD.rank == 0:
        print(f"{label:42} {1e6 * median(r[0] for r in rounds):9.2f} us {gain:6.2f}x")


def ghost_sums(count: int) -> None:
    """The owners are distinct, which lets NumPy do without the slower add.at."""
    owners = np.sort(np.random.default_rng(1).permutation(2 * count)[:count])
    flat = (3 * owners[:, None] + np.arange(3)).ravel()
    x, y, z = (np.zeros((3 * count, 3)) for _ in range(3))
    incoming, gathered = np.zeros((count, 3)), np.zeros((count, 3))
    x_ghosts, y_ghosts, z_ghosts = x[2 * count :], y[2 * count :], z[2 * count :]
    y_flat, incoming_flat = y.ravel(), incoming.ravel()
    z_rows, gathered_rows = z.view("V24").ravel(), gathered.view("V24").ravel()

    def by_index() -> None:
        y_ghosts.fill(1)
        WORLD.Sendrecv(y_ghosts, PEER, recvbuf=incoming, source=PEER)
        y_flat[flat] += incoming_flat

    def by_take() -> None:
        z_ghosts.fill(1)
        WORLD.Sendrecv(z_ghosts, PEER, recvbuf=incoming, source=PEER)
        z.take(owners, 0, gathered, "clip")
        np.add(gathered, incoming, gathered)
        z_rows[owners] = gathered_rows

    with accrue.Halo.ghosts(WORLD, [PEER] * count, owners, range(2 * count, 3 * count)) as halo:

        def by_halo() -> None:
            x_ghosts.fill(1)
            halo.accumulate(x)

        for step in (by_index, by_take, by_halo):
            step()
        assert np.array_equal(x, y) and np.array_equal(x, z)
        race(f"ghost sum of {count} 3-vectors", by_halo, by_index, by_take)


def exchanges(name: str, comm: MPI.Comm, count: int) -> None:
    sent, received, own, total, scratch = (np.zeros(count) for _ in range(5))

    def by_hand() -> None:
        own.fill(1)
        WORLD.Sendrecv(own, PEER, recvbuf=scratch, source=PEER)
        np.add(total, scratch, total)

    def by_accrue() -> None:
        sent.fill(1)
        accrue.sendrecv_accumulate(comm, sent, PEER, received, PEER)

    race(f"exchange of {count} doubles, {name}", by_accrue, by_hand)


def updates(count: int) -> None:
    origin, target = np.zeros(count), np.zeros(count)
    plain = MPI.Win.Allocate(target.nbytes + 16, 8, comm=WORLD)
    plain.Lock_all(MPI.MODE_NOCHECK)

    def by_mpi() -> None:
        origin.fill(1)
        plain.Accumulate(origin, PEER)
        plain.Flush(PEER)

    with accrue.Window.allocate(WORLD, count) as window:

        def by_accrue() -> None:
            origin.fill(1)
            window.accumulate(origin, PEER)
            window.flush(PEER)

        race(f"update and flush of {count} doubles", by_accrue, by_mpi)
    plain.Unlock_all()
    plain.Free()


def main() -> None:
    for count in (10, 300, 7000, 150000):
        ghost_sums(count)
    engine = accrue.dup(WORLD)
    for count in (2, 700, 30000, 900000):
        exchanges("host", WORLD, count)
        exchanges("engine", engine, count)
    engine.Free()
    for count in (2, 700, 30000):
        updates(count)


if __name__ == "__main__":
    main()
