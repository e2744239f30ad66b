# shellcheck shell=sh disable=SC2154
# The sanitizers' options. `here` is this folder.

# UCX patches the allocator and the signal handlers that the sanitizers need for themselves.
export UCX_MEM_EVENTS=no UCX_MEM_MALLOC_HOOKS=no UCX_MEM_MMAP_HOOK_MODE=none UCX_HANDLE_ERRORS=none

# hwloc's PCI plug-in leaks, and is unloaded before a suppression could name it.
export HWLOC_COMPONENTS=-pci

# The tests ask for more memory than there is, and expect an error.
common="allocator_may_return_null=1"
export ASAN_OPTIONS="$common:detect_leaks=1:detect_stack_use_after_return=1"
export LSAN_OPTIONS="suppressions=$here/leaks.supp:print_suppressions=0"
export UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS="$common:suppressions=$here/races.supp:halt_on_error=1"
