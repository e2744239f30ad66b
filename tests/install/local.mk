# Tests that use Accrue as its users do: linked and loaded in many ways, documented and installed.

install_tests = tests/install/coexist.sh tests/install/examples.sh tests/install/info.sh
TESTS += $(install_tests)
EXTRA_DIST += $(install_tests) tests/install/installed.sh tests/install/common.sh \
    tests/install/examples.awk tests/install/CMakeLists.txt tests/install/job.c \
    tests/install/job.h tests/install/loader.c tests/install/main.c tests/install/profiler.c \
    tests/install/user.f90

SH_LOG_COMPILER = env $(shell_test_variables) $(SHELL)
shell_test_variables = srcdir='$(abs_srcdir)' VERSION='$(VERSION)' WITH_UCX='$(WITH_UCX)' \
    MPICC='$(CC)' MPICXX='$(MPICXX)' MPIFC='$(MPIFC)' MPI_FAMILY='$(MPI_FAMILY)' \
    CFLAGS='$(CFLAGS)' FCFLAGS='$(FCFLAGS)' LDFLAGS='$(LDFLAGS)' LIBS_OF_UCX='$(UCX_LIBS)'

installcheck-local:
	@$(AM_TESTS_ENVIRONMENT) prefix='$(prefix)' bindir='$(bindir)' libdir='$(libdir)' \
	    mandir='$(mandir)' $(SH_LOG_COMPILER) $(srcdir)/tests/install/installed.sh
