# Datatypes, ops and the pipeline that applies them.

data_tests = tests/data/ops tests/data/datatypes tests/data/pipeline
check_PROGRAMS += $(data_tests)
TESTS += $(data_tests)

typemap_sources = tests/data/typemap.c tests/data/typemap.h

tests_data_ops_SOURCES = tests/data/ops.c tests/data/oracle.c tests/data/oracle.h tests/data/ring.h
tests_data_ops_LDADD = $(test_libs)
tests_data_datatypes_SOURCES = tests/data/datatypes.c tests/data/ring.h $(typemap_sources)
tests_data_datatypes_LDADD = $(test_libs)
tests_data_pipeline_SOURCES = tests/data/pipeline.c $(typemap_sources)
tests_data_pipeline_LDADD = $(unit_test_libs)
