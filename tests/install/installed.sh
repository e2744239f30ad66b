#!/bin/sh
# For make installcheck: builds and runs users' programs against the installed copy alone.
# shellcheck disable=SC2046,SC2086,SC2317
. "$srcdir/tests/install/common.sh"

export PKG_CONFIG_PATH="$libdir/pkgconfig"
unset CFLAGS FCFLAGS LDFLAGS

# user_compile ARGUMENT...
user_compile() {
    $(pkg-config --variable=mpicc accrue) "$@" $(pkg-config --cflags --libs accrue)
}

the_command_and_the_man_pages_are_there() {
    "$bindir/accrue-run" "$bindir/accrue-info" | grep -x "Accrue $(pkg-config --modversion accrue)"
    for call in $(public_calls); do
        test -s "$mandir/man3/$call.3"
    done
}

c_builds_with_pkg_config() {
    user_compile "$here/main.c" "$here/job.c" -o "$work/user"
    ldd "$work/user" | grep "$libdir/libaccrue"
    "$LAUNCH" 2 "$work/user"
}

fortran_builds_with_pkg_config() {
    $MPIFC "$here/user.f90" $(pkg-config --cflags --libs accrue-fortran) -o "$work/user"
    "$LAUNCH" 2 "$work/user"
}

a_project_builds_with_cmake() {
    FC=$MPIFC cmake -S "$here" -B "$work/cmake" -DCMAKE_PREFIX_PATH="$prefix" \
        -DWITH_FORTRAN="${MPIFC:+ON}"
    MAKEFLAGS='' cmake --build "$work/cmake"
    for program in "$work"/cmake/user_*; do
        "$LAUNCH" 2 "$program"
    done
}

another_mpi_is_refused_at_compile_time() {
    fails $1 -c "$here/job.c" $(pkg-config --cflags accrue) -o "$work/job.o" 2>"$work/errors"
    grep 'built for another MPI' "$work/errors"
}

the_main_job_runs() {
    user_compile -O2 "$srcdir"/prototypes/md/*.c "$srcdir/prototypes/support.c" -lm -o "$work/md"
    "$LAUNCH" 2 "$work/md"
}

verify the_command_and_the_man_pages_are_there
verify c_builds_with_pkg_config
verify the_main_job_runs
[ -z "$MPIFC" ] || verify fortran_builds_with_pkg_config
if command -v cmake >/dev/null; then
    verify a_project_builds_with_cmake
fi
[ "$MPI_FAMILY" = MPICH ] && other=mpicc.openmpi || other=mpicc.mpich
if command -v $other >/dev/null; then
    verify another_mpi_is_refused_at_compile_time $other
fi
finish
