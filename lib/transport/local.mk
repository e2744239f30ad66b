# Moves packets.

lib_libcore_la_SOURCES += \
    lib/transport/chaos.c lib/transport/chaos.h lib/transport/doorbell.c \
    lib/transport/doorbell.h lib/transport/inbox.c lib/transport/inbox.h lib/transport/peers.c \
    lib/transport/peers.h lib/transport/shm.c lib/transport/shm.h lib/transport/transport.c \
    lib/transport/transport.h lib/transport/ucx.h

if HAVE_UCX
lib_libcore_la_SOURCES += \
    lib/transport/ucx.c lib/transport/ucx_worker.c lib/transport/ucx_worker.h
else
lib_libcore_la_SOURCES += \
    lib/transport/ucx_absent.c
endif
