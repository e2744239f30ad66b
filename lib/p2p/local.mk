# Point-to-point calls, and the host route.

lib_libcore_la_SOURCES += \
    lib/p2p/brief.c lib/p2p/brief.h lib/p2p/calls.c lib/p2p/comm_dup.c lib/p2p/engine_route.c \
    lib/p2p/host_mpi.c lib/p2p/host_mpi.h lib/p2p/host_route.c lib/p2p/intake.c lib/p2p/intake.h \
    lib/p2p/operation.c lib/p2p/operation.h lib/p2p/passage.c lib/p2p/passage.h lib/p2p/routes.h \
    lib/p2p/staging.c lib/p2p/staging.h lib/p2p/ucx_hook.h

if HAVE_UCX
lib_libcore_la_SOURCES += \
    lib/p2p/ucx_hook.c
endif
