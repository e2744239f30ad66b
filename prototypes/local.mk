# Programs that use only the installed interface: examples, proxy applications and the benchmark.

support_sources = prototypes/support.c prototypes/support.h

EXTRA_PROGRAMS += prototypes/bench/bench
prototypes_bench_bench_SOURCES = $(support_sources) \
	prototypes/bench/bench.h \
	prototypes/bench/exchange.c \
	prototypes/bench/loops.c \
	prototypes/bench/main.c \
	prototypes/bench/measure.c \
	prototypes/bench/memory.c \
	prototypes/bench/table.c

# After the user's CFLAGS, whose -O2 would otherwise slow the baselines.
prototypes/bench/%.o: CFLAGS += $(NATIVE_CFLAGS)
