/* A channel is the engine's context for one communicator, halo or window. */
#include "engine/channel.h"

#include "engine/flow.h"
#include "engine/progress.h"
#include "util/lock.h"

#include <stdlib.h>

/* The buffer budget is divided among the peers, but among no more than this many: in a large job a
   rank hears from few of them. */
enum { BUDGET_SHARES = 32 };

static struct table channels_by_id;
static struct list channels = LIST_INITIALIZER(channels);

struct channel *channel_find(uint64_t id)
{
    list_for_each (link, table_bin(&channels_by_id, id)) {
        struct channel *channel = container_of(link, struct channel, hashed.link);
        if (channel->hashed.key == id)
            return channel;
    }
    return NULL;
}

static void channel_detach(struct channel *channel)
{
    table_remove(&channels_by_id, &channel->hashed);
    list_remove(&channel->link);
    receives_close(channel);
}

void channels_detach(bool spares_services)
{
    list_for_each (link, &channels) {
        struct channel *channel = container_of(link, struct channel, link);
        if (!spares_services || !channel->service)
            channel_detach(channel);
    }
}

static bool report_unmatched(struct pending_work *work)
{
    static int64_t last_look;
    const int64_t now = clock_now();
    if (now - last_look < SECOND / 10)
        return false;
    last_look = now;
    bool remain = false;
    list_for_each (link, &channels)
        remain |= receives_report_unmatched(container_of(link, struct channel, link), now);
    if (!remain)
        work_cancel(work);
    return false;
}

void channels_watch_unmatched(void)
{
    static struct pending_work work;
    if (!work.run)
        work_init(&work, report_unmatched);
    if (settings.stall_warning > 0)
        work_schedule(&work);
}

/* One that needs its peers' helper threads falls back on UCX where those may not call MPI. */
static enum transport_choice channel_choice(const struct channel *channel)
{
    const enum transport_choice choice = (enum transport_choice)channel->settings.transport;
    const struct directory *directory = channel->team->directories[choice];
    if (!channel->needs_helpers || !directory || !directory->is_unattended)
        return choice;
    return directory->shares_memory ? TRANSPORT_SHM_UCX : TRANSPORT_UCX;
}

static struct channel *channel_create(struct communicator *owner, uint64_t id,
                                      const struct settings *chosen, bool needs_helpers)
{
    struct channel *channel = calloc(1, sizeof *channel);
    if (!channel)
        return NULL;
    struct team *team = owner->team;
    channel->team = team;
    channel->settings = *chosen;
    channel->id = id;
    channel->needs_helpers = needs_helpers;
    channel->directory = team->directories[channel_choice(channel)];
    channel->credit = chosen->buffer / max64(1, min64(team->size - 1, BUDGET_SHARES));
    channel->push_limit = min64(chosen->eager_limit, channel->credit / 2);
    channel->first_rank = team->first_peer;
    channel->owner = owner;
    channel->references = 1;
    list_init(&channel->matcher.unexpected);
    team_retain(team);
    communicator_retain(owner);
    engine_enter();
    table_add(&channels_by_id, &channel->hashed, id);
    list_append(&channels, &channel->link);
    engine_leave();
    return channel;
}

/* One reduction both compares the settings and tells whether any rank has failed. */
static int agree_on_settings(const struct team *team, const struct settings *chosen, int code)
{
    int64_t extremes[CHANNEL_SETTINGS + 1][2] = {[CHANNEL_SETTINGS] = {code != MPI_SUCCESS}};
    struct settings compared = *chosen;
    compared.kernels = chosen->kernels == KERNELS_MPI; /* processors may differ; results do not */
    for (int i = 0; i < CHANNEL_SETTINGS; i++) {
        extremes[i][0] = setting_value(&compared, i);
        extremes[i][1] = -extremes[i][0];
    }
    TRY(collective_allreduce(extremes, 2 * COUNT_OF(extremes), MPI_INT64_T, MPI_MAX, team->comm));
    if (code != MPI_SUCCESS || extremes[CHANNEL_SETTINGS][0])
        return team_agree(team, code);
    for (int i = 0; i < CHANNEL_SETTINGS; i++) {
        if (extremes[i][0] != -extremes[i][1])
            return error_set(MPI_ERR_ARG, "%s differs between ranks", setting_name(i));
    }
    return code;
}

static int add_directory(struct channel *channel)
{
    struct team *team = channel->team;
    enum transport_choice choice;
    while (!team->directories[choice = channel_choice(channel)]) {
        const int code = directory_create(team, choice, &team->directories[choice]);
        if (code != MPI_SUCCESS && choice != channel->settings.transport)
            return error_set(
                code,
                "a window between nodes needs MPI_THREAD_MULTIPLE from MPI_Init_thread "
                "on every rank, or else UCX, and %s",
                Accrue_Last_error());
        TRY(code);
    }
    engine_enter();
    helper_note_work(); /* it may be dozing on the inboxes that there were before */
    channel->directory = team->directories[choice];
    engine_leave();
    return team_agree(team, engine_plan_finale(team, channel->directory));
}

int channel_open(MPI_Comm comm, MPI_Info info, bool needs_helpers, struct channel **channel)
{
    struct communicator *owner;
    struct team *team;
    TRY(communicator_attach(comm, &owner));
    TRY(team_get(owner, &team));

    const uint64_t id = team->next_channel++;
    struct settings chosen;
    struct channel *made = NULL;
    int code = settings_from_info(info, &chosen);
    if (code == MPI_SUCCESS && !(made = channel_create(owner, id, &chosen, needs_helpers)))
        code = error_no_memory("a channel");
    code = agree_on_settings(team, &chosen, code);
    if (code == MPI_SUCCESS && made && !made->directory)
        code = add_directory(made);
    if (code == MPI_SUCCESS)
        *channel = made;
    else if (made)
        channel_release(made);
    return code;
}

void channel_retain(struct channel *channel)
{
    atomic_fetch_add_explicit(&channel->references, 1, memory_order_relaxed);
}

OUT_OF_LINE void channel_release(struct channel *channel)
{
    if (atomic_fetch_sub(&channel->references, 1) != 1)
        return;
    engine_enter();
    channel_detach(channel);
    engine_leave();
    team_release(channel->team);
    communicator_release(channel->owner);
    free(channel);
}

int channel_raise(const struct channel *channel, const char *call, int code)
{
    return communicator_raise(channel->owner, call, code);
}

int channel_rank_of(const struct channel *channel, const struct peer *peer)
{
    for (int rank = 0; rank < channel->team->size; rank++) {
        if (channel->directory->peers[rank] == peer)
            return rank;
    }
    return -1;
}

struct header channel_service_header(const struct channel *channel)
{
    return (struct header){
        .kind = PACKET_SERVICE, .rank = channel->team->rank, .channel = channel->id};
}

int peer_error(const struct peer *peer, int rank)
{
    if (peer->has_left)
        return error_set(MPI_ERR_OTHER, "rank %d has called MPI_Finalize", rank);
    return error_set(MPI_ERR_OTHER, "the connection to rank %d failed: %s", rank, peer->failure);
}
