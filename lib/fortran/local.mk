# The Fortran module accrue_f08 and its library.

if HAVE_FORTRAN
# Compilers write module files where they run, which is the top of the build tree.
AM_FCFLAGS = -I. $(WARNING_FCFLAGS)
fmoddir = $(includedir)
fortran_libs = lib/fortran/libaccrue_f08.la lib/libaccrue.la

lib_LTLIBRARIES += lib/fortran/libaccrue_f08.la
lib_fortran_libaccrue_f08_la_SOURCES = \
    lib/fortran/accrue_f08.F90 lib/fortran/accrue_f08_types.f90 lib/fortran/counted.inc \
    lib/fortran/calls.c lib/fortran/counted.h lib/fortran/halo_calls.c \
    lib/fortran/convert.c lib/fortran/convert.h
lib_fortran_libaccrue_f08_la_CFLAGS = $(AM_CFLAGS) $(BINDING_CFLAGS)
lib_fortran_libaccrue_f08_la_LDFLAGS = -version-info $(ABI_VERSION)
lib_fortran_libaccrue_f08_la_LIBADD = lib/libaccrue.la

nodist_fmod_HEADERS = accrue_f08.mod accrue_f08_types.mod \
    accrue_f08_default_counts.mod accrue_f08_large_counts.mod
$(nodist_fmod_HEADERS): lib/fortran/accrue_f08.lo ;
CLEANFILES += *.mod

# Automake would also give the preprocessor C's flags.
lib/fortran/accrue_f08.lo: AM_CPPFLAGS =
lib/fortran/accrue_f08.lo: lib/fortran/accrue_f08_types.lo lib/fortran/counted.inc
endif
