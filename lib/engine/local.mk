# Requests, matching, protocols and progress.

lib_libcore_la_SOURCES += \
    lib/engine/channel.c lib/engine/channel.h lib/engine/communicator.c \
    lib/engine/communicator.h lib/engine/completion.c lib/engine/directory.c \
    lib/engine/directory.h lib/engine/engine.c lib/engine/engine.h lib/engine/flow.c \
    lib/engine/flow.h lib/engine/helper.c lib/engine/helper.h lib/engine/match.c \
    lib/engine/match.h lib/engine/packet.c lib/engine/packet.h lib/engine/progress.c \
    lib/engine/progress.h lib/engine/protocol.h lib/engine/receive.c lib/engine/region.c \
    lib/engine/region.h lib/engine/request.c lib/engine/request.h lib/engine/send.c \
    lib/engine/stall.c lib/engine/team.c lib/engine/team.h lib/engine/transfer.h \
    lib/engine/watch.c lib/engine/watch.h
