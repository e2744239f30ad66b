# The harness and the runner. tests/harness/harness.h says how to write a test.

AM_CPPFLAGS += -I$(top_srcdir)/tests

check_LTLIBRARIES += tests/harness/libharness.la
tests_harness_libharness_la_SOURCES = tests/harness/harness.h tests/harness/internal.h \
    tests/harness/expect.c tests/harness/host.c tests/harness/job.c tests/harness/library.c \
    tests/harness/main.c tests/harness/process.c tests/harness/rng.c
tests_harness_libharness_la_CPPFLAGS = $(AM_CPPFLAGS) $(CUNIT_CFLAGS) \
    -DCHAOS_LIBRARY='"$(abs_builddir)/tests/chaos/.libs/libaccrue.so"'
tests_harness_libharness_la_LDFLAGS =
tests_harness_libharness_la_LIBADD = $(CUNIT_LIBS)
EXTRA_DIST += tests/harness/launch tests/harness/run tests/harness/script.sh \
    tests/harness/tally tests/harness/tally.sh tests/sanitize
TESTS += tests/harness/tally.sh

# A test's LDADD: the first for the public interface, the second for the library's insides.
test_libs = tests/harness/libharness.la lib/libaccrue.la -lm
unit_test_libs = tests/harness/libharness.la lib/libcore.la -lm

# The members of TESTS that have large jobs.
large_tests =

TEST_EXTENSIONS = .sh
LOG_COMPILER = $(srcdir)/tests/harness/run
AM_TESTS_ENVIRONMENT = export MPIEXEC='$(MPIEXEC)' LAUNCH='$(abs_srcdir)/tests/harness/launch';
AM_MAKEFLAGS = --no-print-directory

# Automake counts programs. The tally counts the tests in them, comes last even after a failure,
# and gives the exit status.
.IGNORE: check-TESTS
check-local: check-TESTS
	@$(srcdir)/tests/harness/tally $(TEST_LOGS)

check-large:
	@$(MAKE) $(AM_MAKEFLAGS) check TESTS='$(large_tests)' TEST_SIZE=large

# Only the programs that run under the harness, and nothing else built: for the sanitizers.
harnessed = $(filter-out %.sh,$(TESTS))
harnessed-programs:
	@$(MAKE) $(AM_MAKEFLAGS) $(harnessed) tests/chaos/libaccrue.la
check-harnessed: harnessed-programs
	@$(MAKE) $(AM_MAKEFLAGS) check-local TESTS='$(harnessed)' check_PROGRAMS= check_LTLIBRARIES=

.PHONY: check-large check-harnessed harnessed-programs

if !HAVE_CUNIT
$(tests_harness_libharness_la_OBJECTS): no-cunit
no-cunit:
	@echo 'make check needs CUnit (Debian package: libcunit1-dev)' >&2; exit 1
endif
