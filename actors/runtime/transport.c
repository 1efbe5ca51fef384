// runtime/transport.c: carries the messages of links over ZeroMQ.
#include "runtime/transport.h"
#include "base/log.h"

static void release_sent(void *bytes, void *frame)
{
    (void)bytes;
    frame_destroy(&(frame_t *){frame});
}

void transport_send(void *dealer, const message_t *message)
{
    void *socket = zsock_resolve(dealer);
    buffer_t envelope = {0};
    message_pack(message, &envelope);
    frame_t *payload = message->payload;
    if (zmq_send(socket, envelope.data, envelope.size, payload ? ZMQ_SNDMORE : 0) >= 0 && payload) {
        zmq_msg_t part;
        zmq_msg_init_data(&part, payload->data, payload->size, release_sent, frame_share(payload));
        zmq_msg_send(&part, socket, 0);
        zmq_msg_close(&part);
    }
    buffer_free(&envelope);
}

void transport_send_to(void *router, span_t route, const message_t *message)
{
    if (zmq_send(zsock_resolve(router), route.data, route.size, ZMQ_SNDMORE) >= 0)
        transport_send(router, message);
}

static span_t span_of(zframe_t *part)
{
    return part ? (span_t){(const char *)zframe_data(part), zframe_size(part)} : (span_t){0};
}

static void release_received(void *part)
{
    zframe_destroy(&(zframe_t *){part});
}

// Reads the envelope and payload that are left in `parts`, and consumes it.
static bool unpack(zmsg_t **parts_p, message_t *message)
{
    zframe_t *envelope = zmsg_pop(*parts_p);
    bool ok = message_unpack(message, span_of(envelope));
    zframe_t *payload = ok ? zmsg_pop(*parts_p) : NULL;
    if (payload)
        message->payload =
            frame_adopt(zframe_data(payload), zframe_size(payload), release_received, payload);
    if (!ok)
        log_warn("dropped a message that is malformed, or from another version of weir");
    zframe_destroy(&envelope);
    zmsg_destroy(parts_p);
    return ok;
}

void transport_feed_inlet(zsock_t *dealer, inlet_t *inlet)
{
    for (zmsg_t *parts; (parts = zmsg_recv(dealer));) {
        message_t message;
        if (unpack(&parts, &message))
            inlet_receive(inlet, &message);
        frame_destroy(&message.payload);
    }
}

void transport_feed_hub(zsock_t *router, hub_t *hub)
{
    for (zmsg_t *parts; (parts = zmsg_recv(router));) {
        zframe_t *route = zmsg_pop(parts);
        message_t message;
        if (unpack(&parts, &message))
            hub_receive(hub, span_of(route), &message);
        frame_destroy(&message.payload);
        zframe_destroy(&route);
    }
}
