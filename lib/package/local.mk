# What an installation holds besides the libraries: the header, man pages and build-tool files.

EXTRA_DIST += include/accrue.h lib/package/AccrueConfig.cmake.in lib/package/manual.awk \
    lib/package/spack/repo.yaml lib/package/spack/packages/accrue/package.py

nodist_include_HEADERS = lib/package/accrue.h
lib/package/accrue.h: include/accrue.h lib/package/mpi_check.h
	$(AM_V_GEN)cat $^ >$@

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = lib/package/accrue.pc
if HAVE_FORTRAN
pkgconfig_DATA += lib/package/accrue-fortran.pc
endif

# Not made by configure, which leaves ${prefix} in directories' names.
cmakedir = $(libdir)/cmake/Accrue
cmake_DATA = lib/package/AccrueConfig.cmake lib/package/AccrueConfigVersion.cmake
lib/package/AccrueConfig.cmake: lib/package/AccrueConfig.cmake.in Makefile
	$(AM_V_GEN)sed -e 's|[@]libdir@|$(libdir)|' -e 's|[@]includedir@|$(includedir)|' $< | \
	    ./config.status --quiet --file=- >$@

all-local: man3/accrue.3
man3/accrue.3: include/accrue.h lib/package/manual.awk
	$(AM_V_GEN)rm -rf man3 && $(MKDIR_P) man3 && \
	    $(AWK) -v folder=man3 -v version=$(VERSION) -f $(srcdir)/lib/package/manual.awk $<

install-data-local: man3/accrue.3
	$(MKDIR_P) '$(DESTDIR)$(mandir)/man3'
	$(INSTALL_DATA) man3/*.3 '$(DESTDIR)$(mandir)/man3'

uninstall-local: man3/accrue.3
	for page in man3/*.3; do rm -f '$(DESTDIR)$(mandir)'/$$page; done

# Without this, programs do not find a new library in /usr/local/lib.
install-exec-hook:
	-test -n '$(DESTDIR)' || test "$$(id -u)" != 0 || PATH=$$PATH:/sbin ldconfig

CLEANFILES += lib/package/accrue.h lib/package/AccrueConfig.cmake man3/*.3
