# One make for the whole tree. Each folder's local.mk adds to the lists below.

ACLOCAL_AMFLAGS = -I build-aux

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(top_srcdir)/include -I$(top_srcdir)/lib \
    $(WERROR_CPPFLAGS)
AM_CFLAGS = -std=c11 -pthread $(WARNING_CFLAGS)
# Programs that stay in the build tree are plain executables, not libtool's wrapper scripts.
AM_LDFLAGS = -no-install
LDADD = lib/libaccrue.la -lm

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
noinst_HEADERS =
TESTS =
EXTRA_DIST = quickstart CONTRIBUTING.md .clang-format .clang-tidy .ci
CLEANFILES =

include lib/local.mk
include lib/util/local.mk
include lib/host/local.mk
include lib/data/local.mk
include lib/transport/local.mk
include lib/engine/local.mk
include lib/p2p/local.mk
include lib/halo/local.mk
include lib/rma/local.mk
include lib/fortran/local.mk
include lib/info/local.mk
include lib/pmpi/local.mk
include lib/python/local.mk
include lib/package/local.mk

include prototypes/local.mk
include prototypes/bench/fortran.mk

include tests/local.mk
include tests/chaos/local.mk
include tests/data/local.mk
include tests/p2p/local.mk
include tests/property/local.mk
include tests/halo/local.mk
include tests/rma/local.mk
include tests/pmpi/local.mk
include tests/fortran/local.mk
include tests/install/local.mk

check-programs: $(check_LTLIBRARIES) $(check_PROGRAMS)
.PHONY: check-programs

# The manual is whatever docs/ holds.
EXTRA_DIST += docs
dist_doc_DATA = README.md CHANGELOG.md LICENSE

install-data-hook:
	$(MKDIR_P) '$(DESTDIR)$(docdir)/docs'
	$(INSTALL_DATA) $(srcdir)/docs/*.* '$(DESTDIR)$(docdir)/docs'

uninstall-hook:
	rm -rf '$(DESTDIR)$(docdir)/docs'
