# The library again, with the test transport. It has the real one's name, so that the harness can
# load it in its place. -rpath makes libtool build it shared; it is never installed.

check_LTLIBRARIES += tests/chaos/libaccrue.la
tests_chaos_libaccrue_la_SOURCES = tests/chaos/chaos.c
tests_chaos_libaccrue_la_CPPFLAGS = $(lib_libcore_la_CPPFLAGS)
tests_chaos_libaccrue_la_CFLAGS = $(lib_libaccrue_la_CFLAGS)
tests_chaos_libaccrue_la_LIBADD = $(lib_libaccrue_la_LIBADD)
tests_chaos_libaccrue_la_LDFLAGS = $(lib_libaccrue_la_LDFLAGS) -rpath /nowhere
