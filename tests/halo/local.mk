# Halo tests, and the model that they share.

check_LTLIBRARIES += tests/halo/libmodel.la
tests_halo_libmodel_la_SOURCES = tests/halo/model.c tests/halo/model.h tests/halo/problem.c \
    tests/halo/ring.c tests/halo/ring.h tests/halo/trial.c tests/halo/trial.h
tests_halo_libmodel_la_LDFLAGS =

halo_tests = tests/halo/sums tests/halo/requests tests/halo/errors tests/halo/plans \
    tests/halo/property
check_PROGRAMS += $(halo_tests)
TESTS += $(halo_tests)
large_tests += tests/halo/plans tests/halo/property

tests_halo_sums_LDADD = tests/halo/libmodel.la $(test_libs)
tests_halo_requests_LDADD = tests/halo/libmodel.la $(test_libs)
tests_halo_errors_LDADD = tests/halo/libmodel.la $(test_libs)
tests_halo_plans_LDADD = tests/halo/libmodel.la $(test_libs)
tests_halo_property_LDADD = tests/halo/libmodel.la $(test_libs)
