# Programs that use only the installed interface: examples, proxy applications and the benchmark.

support_sources = prototypes/support.c prototypes/support.h
mesh_sources = prototypes/mesh.c prototypes/mesh.h

noinst_PROGRAMS += prototypes/forces prototypes/deposit prototypes/push prototypes/solve \
	prototypes/md/md
prototypes_forces_SOURCES = $(support_sources) prototypes/forces.c
prototypes_deposit_SOURCES = $(support_sources) prototypes/deposit.c
prototypes_push_SOURCES = $(support_sources) prototypes/push.c
prototypes_solve_SOURCES = $(support_sources) $(mesh_sources) prototypes/solve.c
prototypes_md_md_SOURCES = $(support_sources) \
	prototypes/md/ghosts.c \
	prototypes/md/main.c \
	prototypes/md/md.h \
	prototypes/md/pairs.c \
	prototypes/md/system.c

TESTS += prototypes/check.sh
EXTRA_DIST += prototypes/check.sh prototypes/bench/report prototypes/bench/page.awk \
	prototypes/bench/plot.awk

demo_launch = MPIEXEC='$(MPIEXEC)' $(srcdir)/tests/harness/launch 2
demo: prototypes/md/md prototypes/forces
	@$(demo_launch) prototypes/md/md && echo && $(demo_launch) prototypes/forces
.PHONY: demo

noinst_PROGRAMS += prototypes/bench/bench
prototypes_bench_bench_SOURCES = $(support_sources) $(mesh_sources) \
	prototypes/bench/bench.h \
	prototypes/bench/datatypes.c \
	prototypes/bench/forest.c \
	prototypes/bench/forest.h \
	prototypes/bench/halos.c \
	prototypes/bench/images.c \
	prototypes/bench/loops.c \
	prototypes/bench/loops.h \
	prototypes/bench/main.c \
	prototypes/bench/measure.c \
	prototypes/bench/meshes.c \
	prototypes/bench/messages.c \
	prototypes/bench/one_sided.c \
	prototypes/bench/workspace.c
prototypes_bench_bench_LDADD = $(LDADD) $(PETSC_LIBS)
prototypes/bench/forest.o: CPPFLAGS += $(PETSC_CFLAGS:-I%=-isystem %)

# After the user's CFLAGS, whose -O2 would otherwise slow the baselines.
prototypes/forces.o prototypes/mesh.o: CFLAGS += $(NATIVE_CFLAGS)
prototypes/bench/%.o: CFLAGS += $(NATIVE_CFLAGS)
