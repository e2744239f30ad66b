# Layouts, views, kernels, sources and sinks.

lib_libcore_la_SOURCES += \
    lib/data/basic.c lib/data/cursor.c lib/data/cursor.h lib/data/datatype.c lib/data/datatype.h \
    lib/data/flatten.c lib/data/index_list.c lib/data/index_list.h lib/data/kernel.c \
    lib/data/kernel.h lib/data/kernel_table.h lib/data/reduce.c lib/data/reduce.h \
    lib/data/shape.c lib/data/shape.h lib/data/sink.c lib/data/sink.h lib/data/source.c \
    lib/data/source.h lib/data/spill.c lib/data/spill.h lib/data/view.c lib/data/view.h
