# Point-to-point calls, and the host route.

lib_libcore_la_SOURCES += \
    lib/p2p/api.c lib/p2p/engine.c lib/p2p/host.c lib/p2p/intake.c lib/p2p/intake.h \
    lib/p2p/operation.h lib/p2p/outbox.c lib/p2p/outbox.h lib/p2p/staging.c
