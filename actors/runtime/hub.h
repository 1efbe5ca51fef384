// runtime/hub.h: all the outlets of a producer behind one address, with no I/O and no clock.
//
// It hands out sessions, and passes each message to the outlet that it is for.
#pragma once
#include "runtime/outlet.h"

typedef struct hub hub_t;

// `route` names a connection. Borrows both.
typedef void hub_send_fn(void *context, span_t route, const message_t *message);

// `first_session` must be far from those of this producer's earlier lives, and not 0.
hub_t *hub_new(uint64_t first_session, hub_send_fn *send, void *context);
void hub_destroy(hub_t **self_p);

// The outlet lives as long as the hub. Its consumer may open side links, named "NAME/ANYTHING",
// whose outlets the hub adds as they come.
outlet_t *hub_add_outlet(hub_t *self, const char *name);
size_t hub_count(const hub_t *self);
outlet_t *hub_outlet(const hub_t *self, size_t index);

// Gives the link of a producer's only consumer to another, and ends every session.
void hub_replace_consumer(hub_t *self, const char *name);
// From now on one of an unknown name is invited again, not refused: it or this producer may be a
// moment away from hearing of a new link.
void hub_expect_strangers(hub_t *self);

// Names the stream. Those who knock wait until this has been called.
void hub_open(hub_t *self, const char *stream);
// Says where the stream ends so far, for invitations.
void hub_set_head(hub_t *self, position_t head);
position_t hub_head(const hub_t *self);

// How a producer whose first `count` outlets are its consumers ends, or OUTCOME_NONE if it stays.
outcome_t hub_outcome(const hub_t *self, size_t count, bool is_stopping);

void hub_receive(hub_t *self, span_t route, const message_t *message);
