# Layouts, views, kernels, sources and sinks.

lib_libcore_la_SOURCES += \
    lib/data/basic.c lib/data/basic.h lib/data/basic_table.c lib/data/copy.c lib/data/cursor.c \
    lib/data/cursor.h lib/data/flatten.c lib/data/flatten.h lib/data/index_list.c \
    lib/data/index_list.h lib/data/islands.c lib/data/islands.h lib/data/kernel.c \
    lib/data/kernel.h lib/data/kernel_table.h lib/data/layout.c lib/data/layout.h \
    lib/data/loops.h lib/data/move.c lib/data/reduce_local.c lib/data/reduce_local.h \
    lib/data/reducer.c lib/data/reducer.h lib/data/shape.c lib/data/shape.h lib/data/sink.c \
    lib/data/sink.h lib/data/source.c lib/data/source.h lib/data/spill.c lib/data/spill.h \
    lib/data/view.c lib/data/view.h
