# Tests of the one-sided calls.

rma_fixture = tests/rma/fixture.c tests/rma/fixture.h
rma_actions = tests/rma/actions.c tests/rma/actions.h tests/rma/elements.c tests/rma/elements.h
rma_tests = tests/rma/semantics tests/rma/errors tests/rma/progress tests/rma/property \
    tests/rma/records tests/rma/fetches
check_PROGRAMS += $(rma_tests)
TESTS += $(rma_tests)
large_tests += tests/rma/semantics tests/rma/progress tests/rma/property tests/rma/fetches

tests_rma_semantics_SOURCES = tests/rma/semantics.c $(rma_fixture)
tests_rma_semantics_LDADD = $(test_libs)
tests_rma_errors_SOURCES = tests/rma/errors.c $(rma_fixture)
tests_rma_errors_LDADD = $(test_libs)
tests_rma_progress_SOURCES = tests/rma/progress.c $(rma_fixture)
tests_rma_progress_LDADD = $(test_libs)
tests_rma_property_SOURCES = tests/rma/property.c $(rma_actions) $(rma_fixture)
tests_rma_property_LDADD = $(test_libs)
tests_rma_records_SOURCES = tests/rma/records.c $(rma_fixture)
tests_rma_records_LDADD = $(unit_test_libs)
tests_rma_fetches_SOURCES = tests/rma/fetches.c $(rma_fixture)
tests_rma_fetches_LDADD = $(test_libs)
