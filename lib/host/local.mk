# Calls into the host MPI, and ways round its faults.

lib_libcore_la_SOURCES += \
    lib/host/collective.c lib/host/collective.h lib/host/hook.c lib/host/hook.h \
    lib/host/hook_cma.c lib/host/host.c lib/host/host.h lib/host/lifetime.c lib/host/objects.c \
    lib/host/receive_hook.h lib/host/shared_memory.c lib/host/shared_memory.h

if HAVE_UCX
lib_libcore_la_SOURCES += \
    lib/host/hook_ucx.c lib/host/ucx_completion.c lib/host/ucx_completion.h \
    lib/host/ucx_survey.c lib/host/ucx_survey.h
endif
