# Moves packets.

lib_libcore_la_SOURCES += \
    lib/transport/doorbell.c lib/transport/doorbell.h lib/transport/inbox.c \
    lib/transport/inbox.h lib/transport/mpi.c lib/transport/shm.c lib/transport/transport.c \
    lib/transport/transport.h

if HAVE_UCX
lib_libcore_la_SOURCES += \
    lib/transport/ucx.c lib/transport/ucx_worker.c lib/transport/ucx_worker.h
endif
