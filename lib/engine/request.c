/* Requests of every kind: advancing them, and waiting for them. */
#include "engine/request.h"

#include "host/host.h"
#include "util/base.h"
#include "util/error.h"
#include "util/settings.h"

#include <stdatomic.h>

void request_advance(struct Accrue_Request_s *request)
{
    if (!request->kind->advance)
        return;
    if (request->advancing) {
        request->advance_again = true;
        return;
    }
    request->advancing = true;
    do {
        request->advance_again = false;
        request->kind->advance(request);
    } while (request->advance_again);
    request->advancing = false;
}

/* Whether a wait has been idle so long that its requests should be asked,
   without the lock, to explain itself. `next_check` starts at 0. At most one ever does, in a
   process. */
static bool request_stall_is_due(const struct wait *wait, int64_t *next_check)
{
    if (likely(wait->idle_time < SECOND) || settings.stall_warning == 0 ||
        wait->idle_time < max64(*next_check, settings.stall_warning * SECOND))
        return false;
    *next_check = wait->idle_time + SECOND;
    return true;
}

OUT_OF_LINE static void request_explain(struct Accrue_Request_s *request)
{
    static atomic_bool explained;
    if (!explained && request->kind->explain && request->kind->explain(request))
        explained = true;
}

OUT_OF_LINE void request_wait(struct Accrue_Request_s *request)
{
    struct wait wait = {0};
    int64_t next_check = 0;
    request->awaited = true;
    if (request->kind->commit)
        request->kind->commit(request);
    while (request->pending > 0) {
        engine_wait(&wait);
        if (unlikely(request_stall_is_due(&wait, &next_check))) {
            engine_leave();
            request_explain(request);
            engine_enter();
        }
    }
}

void status_set(MPI_Status *status, int source, int tag, MPI_Count bytes)
{
    if (status == MPI_STATUS_IGNORE)
        return;
    status->MPI_SOURCE = source;
    status->MPI_TAG = tag;
    /* In bytes: MPICH would take any other type's count as whole datatypes. */
    MPI_Status_set_elements_x(status, MPI_BYTE, bytes);
    MPI_Status_set_cancelled(status, 0);
}

void status_set_empty(MPI_Status *status)
{
    status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    if (status != MPI_STATUS_IGNORE)
        status->MPI_ERROR = MPI_SUCCESS;
}

/* ---- The public wait and test calls ----
 *
 * A request is first settled, which takes the lock, and then finished, which may call MPI. */

/* A test takes what has arrived, but returns even if a peer never stops sending. */
enum { TEST_PASSES = 64 };

static int refuse_null(const char *call, const char *name)
{
    return error_raise(MPI_COMM_NULL, call, error_set(MPI_ERR_ARG, "%s is NULL", name));
}

static int check_requests(const char *call, int count, const Accrue_Request requests[])
{
    if (unlikely(count < 0))
        return error_raise(MPI_COMM_NULL, call, error_set(MPI_ERR_COUNT, "count is %d", count));
    return likely(requests || count == 0) ? MPI_SUCCESS : refuse_null(call, "requests");
}

static bool is_on_engine(const struct Accrue_Request_s *request)
{
    return request && !request->kind->poll && !request->complete_from_start;
}

/* For a request on the engine. Under the lock. */
static bool is_ready(struct Accrue_Request_s *request)
{
    request->awaited = true;
    return request->kind->is_ready ? request->kind->is_ready(request) : request->pending == 0;
}

static bool host_is_ready(struct Accrue_Request_s *request, bool block)
{
    if (request->pending > 0)
        request->kind->poll(request, block);
    return request->pending == 0;
}

void request_wait_on_host(struct Accrue_Request_s *request)
{
    for (struct wait wait = {0}; !host_is_ready(request, engine_caller_count == 0);)
        engine_serve(&wait);
}

/* In array order, which fixes the order in which halos change their arrays. */
static void settle(int count, const Accrue_Request requests[])
{
    for (int i = 0; i < count;) {
        if (!is_on_engine(requests[i])) {
            if (requests[i])
                request_wait_on_host(requests[i]);
            i++;
            continue;
        }
        engine_enter();
        for (; i < count && (!requests[i] || !requests[i]->kind->poll); i++) {
            if (is_on_engine(requests[i]))
                request_wait(requests[i]);
        }
        engine_leave();
    }
}

static int finish(Accrue_Request *handle, const char *call, MPI_Status *status)
{
    struct Accrue_Request_s *request = *handle;
    if (request == ACCRUE_REQUEST_NULL) {
        status_set_empty(status);
        return MPI_SUCCESS;
    }
    *handle = ACCRUE_REQUEST_NULL;
    return request->kind->finish(request, call, status);
}

static int finish_all(int count, Accrue_Request requests[], const char *call, MPI_Status *statuses)
{
    const bool wanted = statuses != MPI_STATUSES_IGNORE;
    int result = MPI_SUCCESS;
    for (int i = 0; i < count; i++) {
        const int code = finish(&requests[i], call, wanted ? &statuses[i] : MPI_STATUS_IGNORE);
        if (wanted)
            statuses[i].MPI_ERROR = code;
        if (code != MPI_SUCCESS)
            result = MPI_ERR_IN_STATUS;
    }
    return result;
}

/* Settles all of them, or none. */
static bool settle_if_ready(int count, const Accrue_Request requests[])
{
    bool ready = true;
    for (int i = 0; i < count && ready; i++)
        ready = !requests[i] || is_on_engine(requests[i]) || host_is_ready(requests[i], false);
    const bool host_had_turn = !ready;

    engine_enter();
    int passes = 0;
    if (!ready)
        engine_progress();
    for (int i = 0; i < count && ready; i++) {
        while (ready && is_on_engine(requests[i]) && !is_ready(requests[i]))
            ready = passes++ < TEST_PASSES && engine_progress();
    }
    for (int i = 0; i < count && ready; i++) {
        if (is_on_engine(requests[i]))
            request_wait(requests[i]);
    }
    const bool is_hosts_turn = !ready && !host_had_turn && engine_host_progress_is_due();
    engine_leave();
    if (is_hosts_turn)
        host_progress();
    return ready;
}

/* Settles a request that is ready and gives its index, or takes a step of the wait and gives -1. */
static int settle_any(int count, const Accrue_Request requests[], struct wait *wait)
{
    for (int i = 0; i < count; i++) {
        if (requests[i] && !is_on_engine(requests[i]) && host_is_ready(requests[i], false))
            return i;
    }
    engine_enter();
    int index = 0;
    while (index < count && !(is_on_engine(requests[index]) && is_ready(requests[index])))
        index++;
    if (index < count)
        request_wait(requests[index]);
    else
        engine_wait(wait);
    engine_leave();
    return index < count ? index : -1;
}

int Accrue_Wait(Accrue_Request *request, MPI_Status *status)
{
    if (unlikely(!request))
        return refuse_null(__func__, "request");
    settle(1, request);
    return finish(request, __func__, status);
}

int Accrue_Waitall(int count, Accrue_Request requests[], MPI_Status *statuses)
{
    TRY(check_requests(__func__, count, requests));
    settle(count, requests);
    return finish_all(count, requests, __func__, statuses);
}

int Accrue_Waitany(int count, Accrue_Request requests[], int *index, MPI_Status *status)
{
    TRY(check_requests(__func__, count, requests));
    if (!index)
        return refuse_null(__func__, "index");
    int first = 0;
    while (first < count && !requests[first])
        first++;
    if (first == count) {
        *index = MPI_UNDEFINED;
        status_set_empty(status);
        return MPI_SUCCESS;
    }
    struct wait wait = {0};
    int64_t next_check = 0;
    int found;
    while ((found = settle_any(count - first, &requests[first], &wait)) < 0) {
        const bool stalled = request_stall_is_due(&wait, &next_check);
        for (int i = first; stalled && i < count; i++) {
            if (requests[i])
                request_explain(requests[i]);
        }
    }
    *index = first + found;
    return finish(&requests[*index], __func__, status);
}

int Accrue_Test(Accrue_Request *request, int *flag, MPI_Status *status)
{
    if (unlikely(!request || !flag))
        return refuse_null(__func__, request ? "flag" : "request");
    *flag = settle_if_ready(1, request);
    return *flag ? finish(request, __func__, status) : MPI_SUCCESS;
}

int Accrue_Testall(int count, Accrue_Request requests[], int *flag, MPI_Status *statuses)
{
    TRY(check_requests(__func__, count, requests));
    if (!flag)
        return refuse_null(__func__, "flag");
    *flag = settle_if_ready(count, requests);
    return *flag ? finish_all(count, requests, __func__, statuses) : MPI_SUCCESS;
}
