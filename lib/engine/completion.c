/* The public wait and test calls, for requests of every kind. */
#include "engine/request.h"
#include "util/base.h"
#include "util/error.h"
#include "util/poke.h"

/* A test takes what has arrived, but returns even if a peer never stops sending. */
enum { TEST_PASSES = 64 };

static int check_pointer(const void *pointer, const char *name)
{
    return pointer ? MPI_SUCCESS : error_set(MPI_ERR_ARG, "%s is NULL", name);
}

static int check_requests(int count, const Accrue_Request requests[])
{
    if (count < 0)
        return error_set(MPI_ERR_COUNT, "count is %d", count);
    return count > 0 ? check_pointer((const void *)requests, "requests") : MPI_SUCCESS;
}

static int refuse(const char *call, int code)
{
    return error_raise(MPI_COMM_NULL, call, code);
}

static bool is_ready(const struct Accrue_Request_s *request)
{
    return request->kind->is_ready ? request->kind->is_ready(request) : request->pending == 0;
}

static void poll_host(int count, const Accrue_Request requests[])
{
    for (int i = 0; i < count; i++) {
        if (requests[i] && requests[i]->kind->poll && requests[i]->pending > 0)
            requests[i]->kind->poll(requests[i], false);
    }
}

static int complete(Accrue_Request *handle, const char *call, MPI_Status *status)
{
    struct Accrue_Request_s *request = *handle;
    if (request == ACCRUE_REQUEST_NULL) {
        status_set_empty(status);
        return MPI_SUCCESS;
    }
    if (request->kind->poll) {
        while (request->pending > 0)
            request->kind->poll(request, true);
    } else if (!request->complete_from_start) {
        engine_enter();
        request_wait(request);
        engine_leave();
    }
    *handle = ACCRUE_REQUEST_NULL;
    return request->kind->finish(request, call, status);
}

/* In array order, which fixes the order in which halos change their arrays. */
static int complete_all(int count, Accrue_Request requests[], const char *call,
                        MPI_Status *statuses)
{
    const bool wanted = statuses != MPI_STATUSES_IGNORE;
    int result = MPI_SUCCESS;
    for (int i = 0; i < count; i++) {
        const int code = complete(&requests[i], call, wanted ? &statuses[i] : MPI_STATUS_IGNORE);
        if (wanted)
            statuses[i].MPI_ERROR = code;
        if (code != MPI_SUCCESS)
            result = MPI_ERR_IN_STATUS;
    }
    return result;
}

/* The first request from `start` that is not ready, or `count`. Under the lock. */
static int first_unready(int start, int count, const Accrue_Request requests[])
{
    while (start < count && (!requests[start] || is_ready(requests[start])))
        start++;
    return start;
}

static bool all_are_ready(int count, const Accrue_Request requests[])
{
    poll_host(count, requests);
    engine_enter();
    int next = first_unready(0, count, requests);
    for (int pass = 0; next < count && pass < TEST_PASSES && engine_progress(); pass++)
        next = first_unready(next, count, requests);
    engine_leave();
    if (next < count)
        poke_host();
    return next == count;
}

int Accrue_Wait(Accrue_Request *request, MPI_Status *status)
{
    if (unlikely(!request))
        return refuse(__func__, check_pointer(NULL, "request"));
    return complete(request, __func__, status);
}

int Accrue_Waitall(int count, Accrue_Request requests[], MPI_Status *statuses)
{
    TRY(refuse(__func__, check_requests(count, requests)));
    return complete_all(count, requests, __func__, statuses);
}

/* MPI_UNDEFINED if none is ready. Under the lock. */
static int first_ready(int count, const Accrue_Request requests[], bool *any_active)
{
    for (int i = 0; i < count; i++) {
        *any_active = *any_active || requests[i];
        if (requests[i] && is_ready(requests[i]))
            return i;
    }
    return MPI_UNDEFINED;
}

int Accrue_Waitany(int count, Accrue_Request requests[], int *index, MPI_Status *status)
{
    TRY(refuse(__func__, check_requests(count, requests)));
    if (!index)
        return refuse(__func__, check_pointer(NULL, "index"));
    struct wait wait = {0};
    int64_t next_check = 0;
    for (;;) {
        bool any_active = false;
        poll_host(count, requests);
        engine_enter();
        *index = first_ready(count, requests, &any_active);
        if (*index == MPI_UNDEFINED && any_active)
            engine_wait(&wait);
        engine_leave();
        if (*index != MPI_UNDEFINED)
            return complete(&requests[*index], __func__, status);
        if (!any_active) {
            status_set_empty(status);
            return MPI_SUCCESS;
        }
        const bool stalled = request_stall_is_due(&wait, &next_check);
        for (int i = 0; stalled && i < count; i++) {
            if (requests[i])
                request_explain(requests[i]);
        }
    }
}

int Accrue_Test(Accrue_Request *request, int *flag, MPI_Status *status)
{
    if (unlikely(!request || !flag))
        return refuse(__func__, check_pointer(NULL, request ? "flag" : "request"));
    *flag = all_are_ready(1, request);
    return *flag ? complete(request, __func__, status) : MPI_SUCCESS;
}

int Accrue_Testall(int count, Accrue_Request requests[], int *flag, MPI_Status *statuses)
{
    TRY(refuse(__func__, check_requests(count, requests)));
    if (!flag)
        return refuse(__func__, check_pointer(NULL, "flag"));
    *flag = all_are_ready(count, requests);
    return *flag ? complete_all(count, requests, __func__, statuses) : MPI_SUCCESS;
}
