# Errors, settings, statistics and other plumbing.

lib_libcore_la_SOURCES += \
    lib/util/base.h lib/util/error.c lib/util/error.h lib/util/float_mode.h \
    lib/util/handle_cache.h lib/util/list.h lib/util/lock.c lib/util/lock.h lib/util/outbound.h \
    lib/util/pool.c lib/util/pool.h lib/util/settings.c lib/util/settings.h lib/util/stats.c \
    lib/util/stats.h lib/util/table.c lib/util/table.h lib/util/wait.h
