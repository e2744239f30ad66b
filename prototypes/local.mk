# Programs that use only the installed interface: examples, proxy applications and the benchmark.

support_sources = prototypes/support.c prototypes/support.h

EXTRA_PROGRAMS += prototypes/bench/bench
prototypes_bench_bench_SOURCES = $(support_sources) \
	prototypes/bench/bench.h \
	prototypes/bench/bystander.c \
	prototypes/bench/crowd.c \
	prototypes/bench/exchange.c \
	prototypes/bench/faces.c \
	prototypes/bench/forest.c \
	prototypes/bench/forest.h \
	prototypes/bench/ghosts.c \
	prototypes/bench/loops.c \
	prototypes/bench/loops.h \
	prototypes/bench/main.c \
	prototypes/bench/measure.c \
	prototypes/bench/memory.c \
	prototypes/bench/scaling.c \
	prototypes/bench/shared.c \
	prototypes/bench/survey.c \
	prototypes/bench/table.c
prototypes_bench_bench_LDADD = $(LDADD) $(PETSC_LIBS)
prototypes/bench/forest.o: CPPFLAGS += $(PETSC_CFLAGS:-I%=-isystem %)

# After the user's CFLAGS, whose -O2 would otherwise slow the baselines.
prototypes/bench/%.o: CFLAGS += $(NATIVE_CFLAGS)
