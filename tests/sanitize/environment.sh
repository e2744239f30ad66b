# shellcheck shell=sh
# The sanitizers' options. Nothing is suppressed.

# UCX patches the allocator and the signal handlers that the sanitizers need for themselves.
export UCX_MEM_EVENTS=no UCX_MEM_MALLOC_HOOKS=no UCX_MEM_MMAP_HOOK_MODE=none UCX_HANDLE_ERRORS=none

# hwloc's PCI plug-in leaks, and is unloaded before a suppression could name it.
export HWLOC_COMPONENTS=-pci

# MPICH tries to map each window at one address on all ranks. ThreadSanitizer refuses, and every
# failed attempt leaves a file in /dev/shm.
export MPIR_CVAR_SHM_SYMHEAP_RETRY=0

# The tests ask for more memory than there is, and expect an error.
common="allocator_may_return_null=1"
# The test transport is preloaded ahead of the sanitizer, and defines nothing that it intercepts.
export ASAN_OPTIONS="$common:detect_leaks=1:detect_stack_use_after_return=1:verify_asan_link_order=0"
export UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS="$common:halt_on_error=1"
