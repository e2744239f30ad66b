/* What sends and receives do with packets and failures. Inside the engine, under the lock. */
#ifndef ACCRUE_ENGINE_PROTOCOL_H
#define ACCRUE_ENGINE_PROTOCOL_H

#include "engine/flow.h"
#include "engine/transfer.h"

/* Sends one packet of the first send in the flow's queue. False if there is no room. */
bool send_step(struct flow *flow);
void send_on_grant(struct flow *flow, const struct header *header);
void sends_fail(struct flow *flow);

void receive_on_start(struct flow *flow, struct channel *channel, const struct header *header,
                      const char *payload, int64_t bytes);
void receive_on_data(struct flow *flow, const struct header *header, const char *payload,
                     int64_t bytes);
void receives_fail(struct flow *flow);

/* Drops the messages that nobody received. */
void receives_close(struct channel *channel);

/* How much of its message a receive should ask for now. Tracks stalls. */
int64_t receive_appetite(struct receive *receive);

#endif
