# The library. Its layers add their sources to libcore, which accrue-info and unit tests also link.

noinst_LTLIBRARIES += lib/libcore.la
lib_libcore_la_SOURCES =
lib_libcore_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CFLAGS)
lib_libcore_la_CFLAGS = $(AM_CFLAGS) $(LIBRARY_CFLAGS)
lib_libcore_la_LDFLAGS =
lib_libcore_la_LIBADD = $(UCX_LIBS)

# current:revision:age, by libtool's rules.
ABI_VERSION = 0:0:0

lib_LTLIBRARIES += lib/libaccrue.la
lib_libaccrue_la_SOURCES =
lib_libaccrue_la_CFLAGS = $(lib_libcore_la_CFLAGS)
lib_libaccrue_la_LIBADD = lib/libcore.la
# nodelete: MPI keeps callbacks into the library until MPI_Finalize, even after a dlclose.
lib_libaccrue_la_LDFLAGS = -version-info $(ABI_VERSION) -Wl,-z,nodelete \
    -Wl,--version-script=$(srcdir)/lib/accrue.map
EXTRA_lib_libaccrue_la_DEPENDENCIES = lib/accrue.map
EXTRA_DIST += lib/accrue.map
