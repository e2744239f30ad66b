# One-sided accumulate on MPI-3 windows.

lib_libcore_la_SOURCES += \
    lib/rma/api.c lib/rma/origin.c lib/rma/origin.h lib/rma/sync.c lib/rma/target.c \
    lib/rma/window.c lib/rma/window.h
