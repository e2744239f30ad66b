# Halos: plans, their discovery, and the one exchange that runs them.

lib_libcore_la_SOURCES += \
    lib/halo/block.c lib/halo/block.h lib/halo/calls.c lib/halo/constructors.h \
    lib/halo/directed.c lib/halo/directed.h lib/halo/discovery.c lib/halo/discovery.h \
    lib/halo/exchange.c lib/halo/exchange.h lib/halo/fold.c lib/halo/fold.h lib/halo/ghosts.c \
    lib/halo/grid.c lib/halo/halo.c lib/halo/halo.h lib/halo/ids.c lib/halo/lists.c \
    lib/halo/notes.c lib/halo/notes.h lib/halo/operands.h lib/halo/plan.c lib/halo/plan.h \
    lib/halo/steps.c lib/halo/steps.h lib/halo/survey.c lib/halo/survey.h lib/halo/wraps.c \
    lib/halo/wraps.h
