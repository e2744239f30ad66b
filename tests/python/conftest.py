"""Every rank runs every test, in the same order: mpiexec -n N python -m pytest -x tests/python."""

import accrue
import pytest
from mpi4py import MPI


@pytest.fixture(params=["host", "engine"])
def comm(request):
    made = accrue.dup(MPI.COMM_WORLD) if request.param == "engine" else MPI.COMM_WORLD.Dup()
    yield made
    made.Free()


def pytest_sessionfinish(exitstatus):
    """The other ranks would wait for ever."""
    if exitstatus != 0:
        import atexit

        atexit.register(MPI.COMM_WORLD.Abort, 1)
