# Random programs against a serial model.

check_PROGRAMS += tests/property/p2p
TESTS += tests/property/p2p
large_tests += tests/property/p2p
tests_property_p2p_SOURCES = tests/property/generate.c tests/property/model.c \
    tests/property/model.h tests/property/p2p.c tests/property/program.h
tests_property_p2p_LDADD = $(test_libs)
