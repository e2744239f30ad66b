/* The receive hook inside a node: cross-memory attach, which is process_vm_readv.
 *
 * A read into the area of an open hook goes to that hook. Every other is passed on unchanged. */
#include "host/receive_hook.h"

#include "host/hook.h"
#include "util/base.h"

#include <pthread.h>
#include <string.h>

static __typeof__(process_vm_readv) on_read;

/* Hidden, because an exported one would need the C library's version, and programs would then link
   to it. */
HIDDEN_HOOK(process_vm_readv, on_read);

/* Profilers read memory this way from signal handlers, so its own holder must not block on it. */
static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static struct list open_hooks = LIST_INITIALIZER(open_hooks);

static void enforce(void)
{
    hook_enforce(&process_vm_readv_hook);
}

OUT_OF_LINE void receive_hook_open(struct receive_hook *hook)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, enforce);
    pthread_mutex_lock(&mutex);
    list_append(&open_hooks, &hook->link);
    pthread_mutex_unlock(&mutex);
}

OUT_OF_LINE void receive_hook_close(struct receive_hook *hook)
{
    pthread_mutex_lock(&mutex);
    list_remove(&hook->link);
    pthread_mutex_unlock(&mutex);
}

/* Messages mostly come in the order of their receives, so a search starts where the last ended. */
static struct receive_hook *hook_holding(const struct iovec *target)
{
    struct receive_hook *found = NULL;
    if (pthread_mutex_lock(&mutex) != 0)
        return NULL;
    list_for_each (link, &open_hooks) {
        struct receive_hook *hook = container_of(link, struct receive_hook, link);
        const uintptr_t offset = (uintptr_t)target->iov_base - (uintptr_t)hook->area;
        if (offset < (uintptr_t)hook->bytes && target->iov_len <= (uintptr_t)hook->bytes - offset) {
            found = hook;
            list_remove(&open_hooks);
            list_append(link, &open_hooks);
            break;
        }
    }
    pthread_mutex_unlock(&mutex);
    return found;
}

static ssize_t on_read(pid_t process, const struct iovec *local, unsigned long local_count,
                       const struct iovec *remote, unsigned long remote_count, unsigned long flags)
{
    struct receive_hook *hook =
        local && local_count == 1 && flags == 0 ? hook_holding(local) : NULL;
    if (!hook)
        return HOOK_NEXT(process_vm_readv)(process, local, local_count, remote, remote_count,
                                           flags);
    int64_t bytes = 0;
    for (size_t i = 0; i < remote_count; i++)
        bytes += (int64_t)remote[i].iov_len;
    struct delivery from = {.process = process, .blocks = remote, .block_count = remote_count};
    return hook->take(hook, (char *)local->iov_base - hook->area, &from,
                      min64(bytes, (int64_t)local->iov_len));
}

int64_t delivery_read(const struct delivery *from, char *to, int64_t bytes)
{
    if (from->data) {
        memcpy(to, from->data, (size_t)bytes);
        return bytes;
    }
    /* The kernel pins the pages of a whole block, however little of it there is room for. */
    const struct iovec local = {to, (size_t)bytes}, *blocks = from->blocks;
    const struct iovec part = {(char *)blocks->iov_base + from->skipped,
                               (size_t)min64((int64_t)blocks->iov_len - from->skipped, bytes)};
    size_t whole = 0;
    while (from->skipped == 0 && whole < from->block_count &&
           (bytes -= (int64_t)blocks[whole].iov_len) >= 0)
        whole++;
    return HOOK_NEXT(process_vm_readv)(from->process, &local, 1, whole ? blocks : &part,
                                       whole ? whole : 1, 0);
}

void delivery_skip(struct delivery *from, int64_t bytes)
{
    if (from->data) {
        from->data += bytes;
        return;
    }
    from->skipped += bytes;
    for (; from->block_count > 1 && from->skipped >= (int64_t)from->blocks->iov_len;
         from->block_count--)
        from->skipped -= (int64_t)from->blocks++->iov_len;
}
