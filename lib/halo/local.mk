# Halos: plans, their discovery, and the one exchange that runs them.

lib_libcore_la_SOURCES += \
    lib/halo/api.c lib/halo/block.c lib/halo/block.h lib/halo/boxes.c lib/halo/exchange.c \
    lib/halo/exchange.h lib/halo/fold.c lib/halo/grid.c lib/halo/ids.c lib/halo/lists.c \
    lib/halo/local.c lib/halo/local.h lib/halo/plan.c lib/halo/plan.h lib/halo/sparse_exchange.c \
    lib/halo/sparse_exchange.h
