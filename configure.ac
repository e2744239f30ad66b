dnl Finds MPI, the UCX that it uses and the optional tools, and chooses the compiler's flags.
AC_PREREQ([2.69])
AC_INIT([Accrue],
        m4_esyscmd_s([sed -n 's/^#define ACCRUE_VERSION "\(.*\)"/\1/p' include/accrue.h]))
AC_CONFIG_SRCDIR([include/accrue.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config is missing (Debian package: pkg-config)])])
m4_ifndef([LT_INIT], [m4_fatal([libtool is missing (Debian package: libtool)])])

dnl APPEND_FLAGS(VARIABLE, FLAGS): adds each flag that the current language's compiler accepts.
AC_DEFUN([APPEND_FLAGS], [
for flag in $2; do
    AC_MSG_CHECKING([whether the _AC_LANG compiler accepts $flag])
    saved_flags=$[]_AC_LANG_PREFIX[]FLAGS
    _AC_LANG_PREFIX[]FLAGS="$saved_flags -Werror $flag"
    AC_LINK_IFELSE([AC_LANG_SOURCE([AC_LANG_CASE([C], [int main(void) { return 0; }], [      end])])],
                   [accepted=yes $1="$$1 $flag"], [accepted=no])
    _AC_LANG_PREFIX[]FLAGS=$saved_flags
    AC_MSG_RESULT([$accepted])
done])

dnl MPI_COMPANION(VARIABLE, NAMES): finds a tool of the same MPI as MPICC, by directory and suffix.
AC_DEFUN([MPI_COMPANION], [
AC_MSG_CHECKING([for $1])
for name in $2; do
    AS_IF([test -z "$$1" && test -x "$mpi_bindir/$name$mpi_suffix"],
          [$1=$mpi_bindir/$name$mpi_suffix])
done
AC_MSG_RESULT([${$1:-no}])])

# MPI

AC_ARG_VAR([MPICC], [MPI's C compiler wrapper (default: MPICH's, where several are installed)])
AC_ARG_VAR([MPICXX], [MPI's C++ compiler wrapper, for tests (default: the one beside MPICC)])
AC_ARG_VAR([MPIFC], [MPI's Fortran compiler wrapper (default: the one beside MPICC)])
AC_ARG_VAR([MPIEXEC], [MPI's launcher, for tests and demos (default: the one beside MPICC)])

AS_CASE([$MPICC:$CC], [:*mpi*cc*], [MPICC=$CC])
# The first mpicc on the path is the user's choice, unless it is only the system's alternative.
AS_IF([test -z "$MPICC"],
      [AS_CASE([`command -v mpicc`],
               [""|/usr/bin/mpicc|/bin/mpicc], [AC_CHECK_PROGS([MPICC], [mpicc.mpich mpicc])],
               [MPICC=mpicc])])
mpi_wrapper=`command -v "${MPICC%% *}"` ||
    AC_MSG_ERROR([cannot find MPI's compiler wrapper ${MPICC:-mpicc}.
Install the Debian packages mpich and libmpich-dev, or set MPICC.])
mpi_bindir=`AS_DIRNAME(["$mpi_wrapper"])`
mpi_prefix=`AS_DIRNAME(["$mpi_bindir"])`
mpi_suffix=`AS_ECHO(["$mpi_wrapper"]) | sed -n 's|.*/mpicc||p'`
MPI_COMPANION([MPIEXEC], [mpiexec mpirun])
# The wrapper for the standard ABI shares its MPI's launcher.
AS_IF([test -z "$MPIEXEC" && test "$mpi_suffix" = _abi], [MPIEXEC=$mpi_bindir/mpiexec])
MPI_COMPANION([MPICXX], [mpicxx])
MPI_COMPANION([MPIFC], [mpifort mpif90])
AC_CHECK_PROGS([MPIEXEC], [mpiexec mpirun], [mpiexec])

CC=$MPICC
: ${CFLAGS="-O2 -g"}
AC_PROG_CC
AC_CHECK_HEADER([mpi.h], [],
                [AC_MSG_ERROR([$MPICC cannot find mpi.h (Debian package: libmpich-dev)])])
AC_CHECK_FUNC([MPI_Win_allocate_shared], [], [AC_MSG_ERROR([Accrue needs MPI 3.0 or later])])

# Some wrappers leave it to the environment to find their MPI at run time.
AS_CASE([$mpi_prefix], [/usr|/], [],
        [AS_IF([test -f "$mpi_prefix/lib/libmpi.so"],
               [MPI_RPATH_FLAG=-Wl,-rpath,$mpi_prefix/lib LDFLAGS="$LDFLAGS $MPI_RPATH_FLAG"])])
AC_SUBST([MPI_RPATH_FLAG])

# The installed header refuses an mpi.h of another family, whose handles are other types.
MPI_FAMILY=MPI_VERSION
AC_CHECK_DECL([MPICH], [MPI_FAMILY=MPICH], [], [#include <mpi.h>])
AC_CHECK_DECL([OPEN_MPI], [MPI_FAMILY=OPEN_MPI], [], [#include <mpi.h>])
AC_CHECK_DECL([MPI_ABI_VERSION], [MPI_FAMILY=MPI_ABI_VERSION], [], [#include <mpi.h>])
AC_SUBST([MPI_FAMILY])
AC_SUBST([MPICC_PATH], [$mpi_wrapper])

# Fortran

AC_ARG_ENABLE([fortran],
              [AS_HELP_STRING([--disable-fortran],
                              [do not build the Fortran modules (default: built where MPIFC works)])])
AS_IF([test "$enable_fortran" = no || test -z "$MPIFC"], [FC=no], [FC=$MPIFC])
: ${FCFLAGS="-O2 -g"}
AC_PROG_FC
have_fortran=no have_mpi_f08=no
AS_IF([test "$FC" != no], [
    AC_LANG_PUSH([Fortran])
    AC_MSG_CHECKING([whether $FC has mpif.h, with default integers that are C's])
    AC_LINK_IFELSE([AC_LANG_SOURCE([[
      subroutine probe(buffer) bind(C)
      type(*), dimension(..) :: buffer
      end subroutine
      program main
      use, intrinsic :: iso_c_binding
      include 'mpif.h'
      integer(merge(c_int, -1, kind(0) == c_int)) :: ierror
      call MPI_Init(ierror)
      end]])], [have_fortran=yes])
    AC_MSG_RESULT([$have_fortran])
    AC_MSG_CHECKING([whether $FC has mpi_f08])
    AC_LINK_IFELSE([AC_LANG_SOURCE([[
      use mpi_f08
      call MPI_Init()
      end]])], [have_mpi_f08=yes])
    AC_MSG_RESULT([$have_mpi_f08])
    AC_LANG_POP([Fortran])])
AS_IF([test "$have_fortran" = yes], [
    # The descriptors are the Fortran compiler's, so its header is wanted, whatever compiles the C.
    binding_header=`$FC -print-file-name=include/ISO_Fortran_binding.h 2>/dev/null`
    AS_IF([test ! -f "$binding_header"],
          [binding_header=ISO_Fortran_binding.h
           AC_CHECK_HEADER([ISO_Fortran_binding.h], [], [have_fortran=no])])
    AC_DEFINE_UNQUOTED([FORTRAN_BINDING_HEADER], [<$binding_header>],
                       [The Fortran compiler's ISO_Fortran_binding.h.])])
AS_IF([test "$have_fortran" = yes],
      [AC_DEFINE([HAVE_FORTRAN], [1], [Define if the module accrue is built.])],
      [test "$enable_fortran" = yes],
      [AC_MSG_ERROR([the Fortran modules need a working MPIFC (Debian package: gfortran)])],
      [FC=no MPIFC=])
AM_CONDITIONAL([HAVE_FORTRAN], [test "$have_fortran" = yes])
AS_IF([test "$have_fortran$have_mpi_f08" = yesyes],
      [AC_DEFINE([HAVE_MPI_F08], [1], [Define if accrue_f08 is built too.])])
AM_CONDITIONAL([HAVE_MPI_F08], [test "$have_fortran$have_mpi_f08" = yesyes])

# Tools

AM_PROG_AR
LT_INIT([disable-static])
AS_IF([test "$enable_shared" = no], [AC_MSG_ERROR([Accrue is built only as a shared library])])
AC_PROG_AWK
PKG_PROG_PKG_CONFIG
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([dlsym], [dl])
AC_SEARCH_LIBS([shm_open], [rt])
AC_SEARCH_LIBS([fegetmode], [m], [], [AC_MSG_ERROR([Accrue needs glibc 2.25 or later])])

# Optional libraries

AC_ARG_WITH([ucx],
            [AS_HELP_STRING([--with-ucx=DIR],
                            [the UCX that the MPI uses (default: found from the MPI); with
                             --without-ucx, the host MPI carries packets between nodes])],
            [], [with_ucx=yes])
AC_ARG_VAR([UCX_CFLAGS], [C compiler flags for UCX])
AC_ARG_VAR([UCX_LIBS], [linker flags for UCX])
AS_IF([test "$with_ucx" != no], [
    # Two copies of UCX cannot share a process, so look first where the MPI loads its own from.
    AS_IF([test "$with_ucx" = yes], [
        ucx_library=`ldd "$mpi_prefix"/lib*/libmpi.so "$mpi_prefix"/lib*/openmpi/mca_pml_ucx.so \
                         2>/dev/null | $AWK '/libucp.* => \// { print $[]3; exit }'`
        ucx_libdir=${ucx_library%/*}
        AS_IF([test -f "$ucx_libdir/../include/ucp/api/ucp.h"],
              [with_ucx=`cd "$ucx_libdir/.." && pwd`])])
    AS_CASE([$with_ucx], [yes|/usr], [], [
        ucx_libdir=$with_ucx/lib
        AS_IF([test -f "$with_ucx/lib64/libucp.so"], [ucx_libdir=$with_ucx/lib64])
        AS_IF([test ! -f "$ucx_libdir/libucp.so"],
              [AC_MSG_ERROR([--with-ucx=$with_ucx: there is no $ucx_libdir/libucp.so])])
        : ${UCX_CFLAGS:="-isystem $with_ucx/include"}
        : ${UCX_LIBS:="-L$ucx_libdir -Wl,-rpath,$ucx_libdir -lucp -lucs -lucm"}])
    : ${UCX_LIBS:="-lucp -lucs -lucm"}

    AC_MSG_CHECKING([for UCX 1.10 or later])
    saved_cppflags=$CPPFLAGS saved_libs=$LIBS
    CPPFLAGS="$CPPFLAGS $UCX_CFLAGS" LIBS="$UCX_LIBS $LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <ucp/api/ucp.h>]],
                                    [[return ucp_worker_set_am_recv_handler(0, 0);]])],
                   [AC_MSG_RESULT([$UCX_LIBS])],
                   [AC_MSG_RESULT([no])
                    AC_MSG_ERROR([cannot find UCX 1.10 or later (Debian package: libucx-dev).
Name its prefix with --with-ucx=DIR, or do without it: --without-ucx.])])
    CPPFLAGS=$saved_cppflags LIBS=$saved_libs
    AC_DEFINE([HAVE_UCX], [1], [Define to build the UCX transport and the hook into UCX.])
], [UCX_CFLAGS= UCX_LIBS=])
AM_CONDITIONAL([HAVE_UCX], [test "$with_ucx" != no])
AC_SUBST([WITH_UCX], [$with_ucx])

PKG_CHECK_MODULES([CUNIT], [cunit], [have_cunit=yes],
                  [have_cunit=no
                   AC_MSG_WARN([make check needs CUnit (Debian package: libcunit1-dev)])])
AM_CONDITIONAL([HAVE_CUNIT], [test "$have_cunit" = yes])

AC_ARG_WITH([petsc],
            [AS_HELP_STRING([--with-petsc], [measure PETSc, found by pkg-config, in the benchmark])],
            [], [with_petsc=no])
AS_IF([test "$with_petsc" != no], [
    PKG_CHECK_MODULES([PETSC], [PETSc], [],
                      [AC_MSG_ERROR([cannot find PETSc.pc; add its folder to PKG_CONFIG_PATH])])
    AC_DEFINE([HAVE_PETSC], [1], [Define to measure PETSc in the benchmark.])])
AM_CONDITIONAL([HAVE_PETSC], [test "$with_petsc" != no])

# Flags

APPEND_FLAGS([WARNING_CFLAGS], [-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
                                -Wold-style-definition -Wpointer-arith -Wwrite-strings -Wformat=2 \
                                -Wvla])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$have_fortran" = yes], [
    AC_LANG_PUSH([Fortran])
    APPEND_FLAGS([WARNING_FCFLAGS], [-Wall -Wno-c-binding-type])
    AC_LANG_POP([Fortran])
    # The prototypes of the binding's C functions are the module's interface blocks.
    APPEND_FLAGS([BINDING_CFLAGS], [-Wno-missing-prototypes -fno-plt -ftree-vectorize])])
AC_SUBST([BINDING_CFLAGS])
# Only when compiling: what the link-time optimiser warns of changes with each inlining decision.
AS_IF([test "$enable_werror" = yes], [WERROR_CPPFLAGS=-Werror])
AC_SUBST([WERROR_CPPFLAGS])
AC_SUBST([WARNING_CFLAGS])
AC_SUBST([WARNING_FCFLAGS])

APPEND_FLAGS([LIBRARY_CFLAGS], [-fvisibility=hidden -fno-plt -fno-semantic-interposition])
AC_ARG_ENABLE([lto],
              [AS_HELP_STRING([--disable-lto], [do not optimise the library at link time])])
# Only with GCC, whose archives of such objects the system's ar and ld can always read.
AS_IF([test "$enable_lto" != no],
      [APPEND_FLAGS([LIBRARY_CFLAGS], ["-fuse-linker-plugin -flto=auto"])])
AC_SUBST([LIBRARY_CFLAGS])

# For the benchmark's baselines alone: the library picks its instruction set at run time.
APPEND_FLAGS([NATIVE_CFLAGS], [-O3 -march=native])
AC_SUBST([NATIVE_CFLAGS])

# Programs linked through pkg-config find the library without LD_LIBRARY_PATH.
AS_IF([test "$prefix" != /usr], [RPATH_FLAG='-Wl,-rpath,${libdir}'])
AC_SUBST([RPATH_FLAG])

AC_CONFIG_FILES([Makefile lib/package/accrue.pc lib/package/accrue-fortran.pc
                 lib/package/mpi_check.h lib/package/AccrueConfigVersion.cmake])
AC_OUTPUT

AC_MSG_NOTICE([$PACKAGE_STRING will be installed in $prefix
    MPICC     $MPICC
    MPIEXEC   $MPIEXEC
    Fortran   ${MPIFC:-no}
    UCX       ${UCX_LIBS:-no}
    tests     $have_cunit])
