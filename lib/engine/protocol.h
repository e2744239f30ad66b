/* What sends and receives do with packets and failures. Inside the engine, under the lock. */
#ifndef ACCRUE_ENGINE_PROTOCOL_H
#define ACCRUE_ENGINE_PROTOCOL_H

#include "engine/flow.h"
#include "engine/region.h"
#include "engine/transfer.h"

/* Sends one packet of one of the flow's sends. False if there is no room. */
bool send_step(struct flow *flow);
void send_on_grant(struct flow *flow, const struct header *header);
void sends_fail(struct flow *flow);

void receive_on_start(struct flow *flow, struct channel *channel, const struct header *header,
                      const char *payload, int64_t bytes);
void receive_on_data(struct flow *flow, const struct header *header, const char *payload,
                     int64_t bytes);
void receives_fail(struct flow *flow);

/* Drop a message whose channel is closed, and those that nobody received when it closes. */
void receive_on_stray(struct flow *flow, const struct header *header);
void receives_close(struct channel *channel);

/* Reports the unmatched messages that are due. True if one is still to be reported. */
bool receives_report_unmatched(struct channel *channel, int64_t now);

/* The receives that are not done, by `link`. */
extern struct list unfinished_receives;

/* How much of its message a receive should ask for now. Tracks stalls. */
int64_t receive_appetite(struct receive *receive);
void stall_on_probe(struct flow *flow, const struct header *header);

#endif
