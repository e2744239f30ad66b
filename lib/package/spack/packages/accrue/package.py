"""Spack's recipe for Accrue. It builds the git checkout that holds this file."""

from pathlib import Path

from spack.package import *


class Accrue(AutotoolsPackage):
    """Receive a message and reduce it into an array in one step, on any MPI."""

    git = Path(__file__).resolve().parents[5].as_uri()

    license("BSD-3-Clause")

    version("main", branch="main")

    variant("ucx", default=True, description="Use UCX between nodes")
    variant("fortran", default=True, description="Build the accrue_f08 module")

    depends_on("c", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("autoconf", type="build")
    depends_on("automake", type="build")
    depends_on("libtool", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("mpi@3:")
    depends_on("ucx@1.10:", when="+ucx")
    depends_on("cunit", type="test")

    def configure_args(self) -> list:
        mpi = self.spec["mpi"]
        args = [f"MPICC={mpi.mpicc}"]
        if self.spec.satisfies("+fortran"):
            args.append(f"MPIFC={mpi.mpifc}")
        args += self.enable_or_disable("fortran")
        args += self.with_or_without("ucx", activation_value="prefix")
        return args
