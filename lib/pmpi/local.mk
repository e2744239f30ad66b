# libaccrue_pmpi, and the accrue-run command that preloads it.

lib_LTLIBRARIES += lib/libaccrue_pmpi.la
lib_libaccrue_pmpi_la_SOURCES = lib/pmpi/calls.c
lib_libaccrue_pmpi_la_CFLAGS = $(AM_CFLAGS) $(BINDING_CFLAGS)
lib_libaccrue_pmpi_la_LDFLAGS = -version-info $(ABI_VERSION)
lib_libaccrue_pmpi_la_LIBADD = lib/libaccrue.la

bin_SCRIPTS = accrue-run
dist_man1_MANS += lib/pmpi/accrue-run.1
EXTRA_DIST += lib/pmpi/accrue-run.in
CLEANFILES += accrue-run

run_template = $(srcdir)/lib/pmpi/accrue-run.in
accrue-run: lib/pmpi/accrue-run.in Makefile
	$(AM_V_GEN)sed 's|@library[@]|$(libdir)/libaccrue_pmpi.so.0|' $(run_template) >$@ && chmod +x $@
