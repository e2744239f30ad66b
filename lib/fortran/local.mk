# The Fortran modules accrue and accrue_f08, and the one library that holds both.

if HAVE_FORTRAN
# Compilers write module files where they run, which is the top of the build tree.
AM_FCFLAGS = -I. $(WARNING_FCFLAGS)
fmoddir = $(includedir)
fortran_libs = lib/fortran/libaccrue_f08.la lib/libaccrue.la
fortran_includes = lib/fortran/modules.inc lib/fortran/module.inc lib/fortran/counted.inc \
    lib/fortran/constants.inc

lib_LTLIBRARIES += lib/fortran/libaccrue_f08.la
lib_fortran_libaccrue_f08_la_SOURCES = lib/fortran/accrue.F90 $(fortran_includes) \
    lib/fortran/calls.c lib/fortran/counted.h lib/fortran/halo_calls.c \
    lib/fortran/convert.c lib/fortran/convert.h
lib_fortran_libaccrue_f08_la_CFLAGS = $(AM_CFLAGS) $(BINDING_CFLAGS)
lib_fortran_libaccrue_f08_la_LDFLAGS = -version-info 1:0:0
lib_fortran_libaccrue_f08_la_LIBADD = lib/libaccrue.la

integer_modules = accrue.mod accrue_handles.mod accrue_default_counts.mod accrue_large_counts.mod
nodist_fmod_HEADERS = $(integer_modules)
$(integer_modules): lib/fortran/accrue.lo ;
CLEANFILES += *.mod

if HAVE_MPI_F08
lib_fortran_libaccrue_f08_la_SOURCES += lib/fortran/accrue_f08.F90
f08_modules = accrue_f08.mod accrue_f08_handles.mod accrue_f08_default_counts.mod \
    accrue_f08_large_counts.mod
nodist_fmod_HEADERS += $(f08_modules)
$(f08_modules): lib/fortran/accrue_f08.lo ;
endif

# Automake would also give the preprocessor C's flags.
lib/fortran/accrue.lo lib/fortran/accrue_f08.lo: AM_CPPFLAGS =
lib/fortran/accrue.lo lib/fortran/accrue_f08.lo: $(fortran_includes)
# mpif.h declares much that is not used.
lib/fortran/accrue.lo: WARNING_FCFLAGS =
endif
