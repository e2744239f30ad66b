# The accrue-info command. It reads the table of settings, which libaccrue does not export.

bin_PROGRAMS += accrue-info
accrue_info_SOURCES = lib/info/main.c
accrue_info_CPPFLAGS = $(lib_libcore_la_CPPFLAGS)
accrue_info_CFLAGS = $(lib_libcore_la_CFLAGS)
accrue_info_LDADD = lib/libcore.la
accrue_info_LDFLAGS =
dist_man1_MANS = lib/info/accrue-info.1
