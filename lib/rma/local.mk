# One-sided accumulate on MPI-3 windows.

lib_libcore_la_SOURCES += \
    lib/rma/accumulate.c lib/rma/arrival.c lib/rma/attach.c lib/rma/complete.c lib/rma/link.c \
    lib/rma/link.h lib/rma/record.c lib/rma/record.h lib/rma/update.c lib/rma/update.h \
    lib/rma/window.c lib/rma/window.h
