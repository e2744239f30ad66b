# Point-to-point calls, shared memory, errors and settings.

check_LTLIBRARIES += tests/p2p/libsupport.la
tests_p2p_libsupport_la_SOURCES = tests/p2p/support.c tests/p2p/support.h
tests_p2p_libsupport_la_LDFLAGS =
p2p_libs = tests/p2p/libsupport.la $(test_libs)

p2p_programs = \
    tests/p2p/blocking \
    tests/p2p/checks \
    tests/p2p/communicators \
    tests/p2p/costs \
    tests/p2p/doorbell \
    tests/p2p/errors \
    tests/p2p/failures \
    tests/p2p/float_modes \
    tests/p2p/frees \
    tests/p2p/hooks \
    tests/p2p/late \
    tests/p2p/matching \
    tests/p2p/memory \
    tests/p2p/packets \
    tests/p2p/paths \
    tests/p2p/progress \
    tests/p2p/requests \
    tests/p2p/settings \
    tests/p2p/shared \
    tests/p2p/stalls \
    tests/p2p/threads
check_PROGRAMS += $(p2p_programs) tests/p2p/scenario
TESTS += $(p2p_programs) tests/p2p/endings.sh tests/p2p/small-shm.sh tests/p2p/spawn.sh
large_tests += tests/p2p/late tests/p2p/communicators tests/p2p/matching tests/p2p/memory tests/p2p/stalls \
    tests/p2p/endings.sh tests/p2p/namespaces.sh
EXTRA_DIST += tests/p2p/endings.sh tests/p2p/namespaces.sh tests/p2p/small-shm.sh \
    tests/p2p/spawn.sh

tests_p2p_blocking_LDADD = $(p2p_libs)
tests_p2p_checks_LDADD = $(p2p_libs)
tests_p2p_costs_LDADD = $(p2p_libs)
tests_p2p_doorbell_LDADD = $(p2p_libs)
tests_p2p_float_modes_LDADD = $(p2p_libs)
tests_p2p_frees_LDADD = $(p2p_libs)
tests_p2p_hooks_LDADD = $(p2p_libs)
tests_p2p_late_LDADD = $(p2p_libs)
tests_p2p_communicators_LDADD = $(p2p_libs)
tests_p2p_errors_LDADD = $(p2p_libs)
tests_p2p_failures_LDADD = $(p2p_libs)
tests_p2p_matching_LDADD = $(p2p_libs)
tests_p2p_memory_LDADD = $(p2p_libs)
tests_p2p_paths_LDADD = $(p2p_libs)
tests_p2p_progress_LDADD = $(p2p_libs)
tests_p2p_requests_LDADD = $(p2p_libs)
tests_p2p_scenario_LDADD = $(p2p_libs)
tests_p2p_settings_LDADD = $(p2p_libs)
tests_p2p_shared_LDADD = $(p2p_libs)
tests_p2p_stalls_LDADD = $(p2p_libs)
tests_p2p_threads_LDADD = $(p2p_libs)
tests_p2p_packets_LDADD = tests/p2p/libsupport.la $(unit_test_libs)

# So that an MPI that loads its UCX layer later also finds the probe in support.c.
tests_p2p_hooks_LDFLAGS = $(AM_LDFLAGS) -export-dynamic
tests_p2p_memory_LDFLAGS = $(AM_LDFLAGS) -export-dynamic
tests_p2p_paths_LDFLAGS = $(AM_LDFLAGS) -export-dynamic

if HAVE_UCX
check_PROGRAMS += tests/p2p/networks
TESTS += tests/p2p/networks
tests_p2p_networks_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CFLAGS)
tests_p2p_networks_LDFLAGS = $(AM_LDFLAGS) -export-dynamic
tests_p2p_networks_LDADD = $(p2p_libs) $(UCX_LIBS)
endif
