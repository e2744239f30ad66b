"""Builds the Python package, with the C library inside it, for the MPI that mpi4py uses."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

LAYERS = ["util", "host", "data", "transport", "engine", "p2p", "halo", "rma", "python"]
SOURCES = sorted(str(path) for layer in LAYERS for path in Path("lib", layer).glob("*.c"))
SHOW_MAPS = """import mpi4py
mpi4py.rc.initialize = False
import mpi4py.MPI
print(open("/proc/self/maps").read())"""


def output_of(command: list[str], env: dict[str, str] | None = None) -> str:
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    return result.stdout if result.returncode == 0 else ""


def library_in(listing: str, name: str) -> Path | None:
    found = re.search(rf"/\S*/lib{name}\.so\S*", listing)
    return Path(found[0]).resolve() if found else None


def mpi_in(listing: str) -> Path | None:
    return library_in(listing, "mpi(ch|_abi)?")


def mpi_of_mpi4py() -> Path | None:
    """pip hides the environment that it installs into from an isolated build."""
    env = dict(os.environ)
    if "pip-build-env" in env.get("PYTHONPATH", ""):
        del env["PYTHONPATH"]
        env.pop("PYTHONNOUSERSITE", None)
    return mpi_in(output_of([sys.executable, "-c", SHOW_MAPS], env))


def mpi_of_wrapper(wrapper: list[str], flags: list[str]) -> Path | None:
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "probe.c"), str(Path(folder, "probe"))
        source.write_text("#include <mpi.h>\nint main(void) { return MPI_Finalize(); }\n")
        output_of([*wrapper, str(source), *flags, "-o", program])
        return mpi_in(output_of(["ldd", program]))


def find_mpi() -> tuple[list[str], Path]:
    """The compiler wrapper, and the library that it links."""
    wanted = mpi_of_mpi4py()
    names = ["mpicc", "mpicc.mpich", "mpicc.openmpi"]
    if wanted:
        names = [str(wanted.parent.parent / "bin" / n) for n in ("mpicc", "mpicc_abi")] + names
    for name in [os.environ["MPICC"]] if "MPICC" in os.environ else names:
        wrapper = shlex.split(name)
        flags = [f"-Wl,-rpath,{wanted.parent}"] if wanted and "/" in name else []
        linked = mpi_of_wrapper(wrapper, flags) if shutil.which(wrapper[0]) else None
        if linked and (wanted in (None, linked) or "MPICC" in os.environ):
            return wrapper, linked
    sys.exit(f"accrue: found no working mpicc for {wanted or 'any MPI'}; set MPICC to it")


def find_ucx(mpi: Path) -> Path | None:
    """The library of the UCX that the MPI uses, if it has headers. Two cannot share a process."""
    plugins = mpi.parent.glob("openmpi/**/mca_pml_ucx.so")
    ucx = library_in(output_of(["ldd", str(mpi), *map(str, plugins)]), "ucp")
    return ucx if ucx and headers_of(ucx) else None


def headers_of(ucx: Path) -> Path | None:
    folders = (parent / "include" for parent in ucx.parents[1:3] if parent != Path("/"))
    return next((folder for folder in folders if (folder / "ucp/api/ucp.h").exists()), None)


class Build(build_ext):
    """Compiles and links in one call of the MPI's wrapper."""

    def build_extension(self, ext: Extension) -> None:
        # conda-forge's wrappers ask for its compilers, which an environment need not have.
        for variable in ("MPICH_CC", "OMPI_CC"):
            os.environ.setdefault(variable, os.environ.get("CC", "cc"))
        wrapper, mpi = find_mpi()
        ucx = find_ucx(mpi)
        flags = ["-std=c11", "-O2", "-flto=auto", "-fPIC", "-fno-plt", "-fvisibility=hidden"]
        flags += ["-shared", "-pthread", "-D_GNU_SOURCE", "-Iinclude", "-Ilib"]
        flags += [f"-isystem{folder}" for folder in self.include_dirs]
        # Its calls must stay inside it, as another copy of the library may be in the process.
        links = ["-lm", "-ldl", "-lrt", "-Wl,-z,nodelete", "-Wl,-Bsymbolic-functions"]
        links += [f"-Wl,-rpath,{mpi.parent}"]
        if ucx:
            flags += ["-DHAVE_UCX", f"-idirafter{headers_of(ucx)}"]
            links += [f"-L{ucx.parent}", f"-Wl,-rpath,{ucx.parent}", "-lucp", "-lucs", "-lucm"]
        sources = [name for name in SOURCES if ucx or "ucx" not in Path(name).name]
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        flags += shlex.split(os.environ.get("CFLAGS", ""))
        subprocess.run([*wrapper, *flags, *sources, *links, "-o", str(target)], check=True)


setup(
    version=re.findall(r'ACCRUE_VERSION "(.*)"', Path("include/accrue.h").read_text())[0],
    ext_modules=[Extension("accrue._core", SOURCES)],
    cmdclass={"build_ext": Build},
    options={"build": {"build_base": "build/python"}},
)
