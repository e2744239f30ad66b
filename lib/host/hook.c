/* Finds the definition behind a hook, and puts the hook in front of it if the linker did not. */
#include "host/hook.h"

#include "util/base.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT, VARIABLE = R_X86_64_64 };
#elif defined(__aarch64__)
enum {
    CALL_SLOT = R_AARCH64_JUMP_SLOT,
    ADDRESS_SLOT = R_AARCH64_GLOB_DAT,
    VARIABLE = R_AARCH64_ABS64
};
#else
enum { CALL_SLOT = -1, ADDRESS_SLOT = -2, VARIABLE = -3 };
#endif

static hook_function *look_up(void *scope, const char *name)
{
    return (hook_function *)(uintptr_t)dlsym(scope, name);
}

/* NULL if the library is not loaded. */
static hook_function *look_up_in_library(const struct hook *hook)
{
    Dl_info mpi = {0};
    if (!hook->library && !dladdr((const void *)(uintptr_t)PMPI_Get_library_version, &mpi))
        return NULL;
    void *library = dlopen(hook->library ? hook->library : mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    return library ? look_up(library, hook->name) : NULL;
}

hook_function *hook_next(struct hook *hook)
{
    hook_function *next = atomic_load_explicit(&hook->next, memory_order_relaxed);
    if (unlikely(!next)) {
        next = look_up(hook->is_hidden ? RTLD_DEFAULT : RTLD_NEXT, hook->name);
        if (!next)
            next = look_up_in_library(hook);
        atomic_store_explicit(&hook->next, next, memory_order_relaxed);
    }
    return next;
}

/* A loaded object's table of addresses, and the names that go with them. */
struct object {
    uintptr_t base;
    uintptr_t entries[DT_NUM];    /* of its dynamic section, by tag */
    uintptr_t sealed, sealed_end; /* the pages that became read-only once it was linked */
};

/* Most loaders have added the base to a dynamic section's addresses, but not all. */
static const void *object_table(const struct object *object, int tag)
{
    const uintptr_t address = object->entries[tag];
    return (const void *)(address < object->base ? object->base + address : address);
}

static void object_store(const struct object *object, uintptr_t slot, hook_function *function)
{
    const uintptr_t size = (uintptr_t)getpagesize();
    void *page = (void *)(slot & -size);
    const bool is_sealed = slot >= (object->sealed & -size) && slot < (object->sealed_end & -size);
    if (is_sealed && mprotect(page, size, PROT_READ | PROT_WRITE) != 0)
        return;
    atomic_store((_Atomic(hook_function *) *)slot, function);
    if (is_sealed)
        (void)mprotect(page, size, PROT_READ);
}

static struct object object_read(const struct dl_phdr_info *info)
{
    struct object object = {.base = info->dlpi_addr};
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const uintptr_t start = object.base + info->dlpi_phdr[i].p_vaddr;
        if (info->dlpi_phdr[i].p_type == PT_GNU_RELRO) {
            object.sealed = start;
            object.sealed_end = start + info->dlpi_phdr[i].p_memsz;
        } else if (info->dlpi_phdr[i].p_type == PT_DYNAMIC) {
            for (const ElfW(Dyn) *entry = (const void *)start; entry->d_tag != DT_NULL; entry++)
                if (entry->d_tag < DT_NUM)
                    object.entries[entry->d_tag] = entry->d_un.d_val;
        }
    }
    return object;
}

/* The places where an object holds another's address. */
static size_t object_slot_count(const struct object *object)
{
    return (object->entries[DT_PLTRELSZ] + object->entries[DT_RELASZ]) / sizeof(Elf64_Rela);
}

/* Gives the name that one of them stands for, or "". */
static const char *object_slot(const struct object *object, size_t index, const Elf64_Rela **slot)
{
    const size_t calls = object->entries[DT_PLTRELSZ] / sizeof **slot;
    const Elf64_Sym *symbols = object_table(object, DT_SYMTAB);
    const Elf64_Rela *slots = object_table(object, index < calls ? DT_JMPREL : DT_RELA);
    *slot = &slots[index < calls ? index : index - calls];
    return (const char *)object_table(object, DT_STRTAB) +
           symbols[ELF64_R_SYM((*slot)->r_info)].st_name;
}

static void object_redirect(const struct object *object, const struct hook *hook)
{
    for (size_t i = 0; i < object_slot_count(object); i++) {
        const Elf64_Rela *slot;
        const char *name = object_slot(object, i, &slot);
        const int64_t type = (int64_t)ELF64_R_TYPE(slot->r_info);
        const uintptr_t address = object->base + slot->r_offset;
        if ((type != CALL_SLOT && type != ADDRESS_SLOT && type != VARIABLE) ||
            strcmp(name, hook->name) != 0)
            continue;
        /* A variable may have been given another value since it was linked. */
        if (type != VARIABLE || *(hook_function **)address == hook->next)
            object_store(object, address, hook->ours);
    }
}

struct redirection {
    const struct hook *hook;
    unsigned long long loads;
};

/* Gives up if an object has come since the count, as it may not have been linked yet. */
static int redirect_calls(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    const struct redirection *redirection = argument;
    const struct hook *hook = redirection->hook;
    if (info->dlpi_adds != redirection->loads)
        return 1;
    const struct object object = object_read(info);
    object_redirect(&object, hook);
    return 0;
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

void hook_enforce(struct hook *hook)
{
    for (struct redirection redirection = {hook, 0}; CALL_SLOT >= 0;) {
        dl_iterate_phdr(count_loads, &redirection.loads);
        if (likely(hook->loads == redirection.loads))
            return;
        /* This waits for any load that is under way. A third definition that comes first is a
           profiler's, which must stay there: it goes on to the next or to the PMPI name, and Accrue
           has both. */
        hook_function *first = look_up(dlopen(NULL, RTLD_LAZY), hook->name);
        const bool is_needed =
            first != hook->ours && hook_next(hook) && (!first || first == hook_next(hook));
        if (!is_needed || dl_iterate_phdr(redirect_calls, &redirection) == 0)
            hook->loads = redirection.loads;
    }
}

struct search {
    bool (*matches)(const char *name);
};

static int find_import(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    const struct search *search = argument;
    const struct object object = object_read(info);
    const Elf64_Rela *slot;
    static const char *const own[] = {"/libmpi.so",     "/libmpi_abi", "/libmpi_mpifh",
                                      "/libmpi_usempi", "/libmpi_cxx", "/libmpi_ibm",
                                      "/libmpich",      "/libmpifort", "/libmpicxx",
                                      "/libmpi_gnu",    "/mca_",       "/libaccrue"};
    const char *file = strrchr(info->dlpi_name, '/');
    for (size_t i = 0; file && i < COUNT_OF(own); i++)
        if (strstr(file, own[i]))
            return 0;
    for (size_t i = 0; i < object_slot_count(&object); i++)
        if (search->matches(object_slot(&object, i, &slot)))
            return 1;
    return 0;
}

bool program_imports(bool (*matches)(const char *name))
{
    static atomic_ullong clean_loads; /* how many objects had been loaded when none did */
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads != clean_loads && dl_iterate_phdr(find_import, &(struct search){matches}) != 0)
        return true;
    clean_loads = loads;
    return false;
}
