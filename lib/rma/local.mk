# One-sided accumulate on MPI-3 windows.

lib_libcore_la_SOURCES += \
    lib/rma/access.h lib/rma/api.c lib/rma/epochs.c lib/rma/epochs.h lib/rma/link.c \
    lib/rma/link.h lib/rma/memory.c lib/rma/memory.h lib/rma/sharing.c lib/rma/sync.c \
    lib/rma/takeover.c lib/rma/takeover.h lib/rma/target.c lib/rma/update.c lib/rma/update.h \
    lib/rma/window.c lib/rma/window.h
