/* Requests: advancing them, and waiting for one. */
#include "engine/request.h"

#include "engine/progress.h"
#include "util/base.h"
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

bool request_stall_is_due(const struct wait *wait, int64_t *next_check)
{
    if (likely(wait->idle_time < SECOND) || settings.stall_warning == 0 ||
        wait->idle_time < max64(*next_check, settings.stall_warning * SECOND))
        return false;
    *next_check = wait->idle_time + SECOND;
    return true;
}

OUT_OF_LINE void request_explain(struct Accrue_Request_s *request)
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
