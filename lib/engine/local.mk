# Requests, matching, protocols and progress.

lib_libcore_la_SOURCES += \
    lib/engine/address.c lib/engine/channel.c lib/engine/channel.h lib/engine/comm.c \
    lib/engine/comm.h lib/engine/engine.c lib/engine/flow.c lib/engine/flow.h lib/engine/match.c \
    lib/engine/match.h lib/engine/packet.h lib/engine/progress.c lib/engine/progress.h \
    lib/engine/recv.c lib/engine/region.c lib/engine/request.c lib/engine/request.h \
    lib/engine/send.c lib/engine/stall.c lib/engine/thread.c lib/engine/transfer.h \
    lib/engine/unattended.c lib/engine/watch.c lib/engine/watch.h
