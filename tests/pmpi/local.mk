# Tests of libaccrue_pmpi and accrue-run, by programs that call only MPI.

pmpi_tests = tests/pmpi/programs tests/pmpi/semantics
pmpi_libs = tests/harness/libharness.la lib/libaccrue_pmpi.la lib/libaccrue.la -lm
check_PROGRAMS += $(pmpi_tests) tests/pmpi/unlinked
TESTS += $(pmpi_tests) tests/pmpi/run.sh
large_tests += tests/pmpi/programs
EXTRA_DIST += tests/pmpi/run.sh tests/pmpi/plain.c tests/pmpi/plain.F90 tests/pmpi/applications \
    tests/pmpi/methanol.nw

tests_pmpi_programs_SOURCES = tests/pmpi/programs.c $(rma_actions) $(rma_fixture)
tests_pmpi_programs_LDADD = $(pmpi_libs)
tests_pmpi_unlinked_SOURCES = $(tests_pmpi_programs_SOURCES)
tests_pmpi_unlinked_LDADD = $(test_libs)
tests_pmpi_semantics_SOURCES = tests/pmpi/semantics.c $(rma_fixture)
tests_pmpi_semantics_LDADD = $(pmpi_libs)

# The command, for the library that has not been installed.
noinst_SCRIPTS = tests/pmpi/accrue-run
CLEANFILES += tests/pmpi/accrue-run
tests/pmpi/accrue-run: lib/pmpi/accrue-run.in Makefile
	$(AM_V_GEN)$(MKDIR_P) tests/pmpi && \
	    sed 's|@library[@]|$(abs_builddir)/lib/.libs/libaccrue_pmpi.so.0|' $(run_template) >$@ && chmod +x $@
