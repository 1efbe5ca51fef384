// sink/kafka/group.c: an input's bookmark as the offset of a consumer group.
#include "sink/kafka/group.h"

#include <inttypes.h>
#include <stdio.h>

enum { HASH_DIGITS = 16 };

bool group_open(group_t *self, const json_t *properties, const char *name, err_t *err)
{
    json_t *own = json_copy((json_t *)properties);
    json_object_del(own, "transactional.id");
    document_set_text(own, "group.id", name);
    document_set_text(own, "enable.auto.commit", "false");
    document_set_text(own, "isolation.level", "read_committed");
    self->client = kafka_client_new(RD_KAFKA_CONSUMER, own, NULL, NULL, err);
    json_decref(own);
    return self->client != NULL;
}

void group_close(group_t *self)
{
    kafka_client_destroy(&self->client);
}

rd_kafka_topic_partition_list_t *group_offsets(const char *topic, const bookmark_t *bookmark)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_t *entry = rd_kafka_topic_partition_list_add(list, topic, 0);
    entry->offset = (int64_t)bookmark->position.batch;
    entry->metadata = memory_printf("%016" PRIx64 " %s", bookmark->position.hash, bookmark->stream);
    entry->metadata_size = strlen(entry->metadata);
    return list;
}

// An offset that weir did not write counts as another stream's.
static bookmark_t parse(const rd_kafka_topic_partition_t *entry)
{
    if (entry->offset < 0)
        return (bookmark_t){0};
    bookmark_t bookmark = {.stream = "unknown", .position.batch = (uint64_t)entry->offset};
    if (entry->metadata_size > HASH_DIGITS + 1) {
        char *text = memory_printf("%.*s", (int)entry->metadata_size, (char *)entry->metadata);
        char *rest;
        bookmark.position.hash = strtoull(text, &rest, 16);
        if (*rest == ' ' && rest[1])
            snprintf(bookmark.stream, sizeof bookmark.stream, "%s", rest + 1);
        free(text);
    }
    return bookmark;
}

static bool endure(const group_t *self, rd_kafka_resp_err_t code, const char *action, err_t *err)
{
    kafka_client_fail(self->client, code, action, err);
    if (code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
        code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        err_append(err, "grant this user the rights that docs/kafka.md lists");
    return patience_endure(self->patience, err);
}

bool group_read(const group_t *self, bookmark_t *bookmark, err_t *err)
{
    rd_kafka_resp_err_t code;
    do {
        rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
        rd_kafka_topic_partition_list_add(list, self->topic, 0);
        code = rd_kafka_committed(kafka_client_handle(self->client), list, PATIENCE_TRY_MS);
        code = code ? code : list->elems->err;
        *bookmark = parse(list->elems);
        rd_kafka_topic_partition_list_destroy(list);
    } while (code && endure(self, code, "read the sink's position from its group", err));
    return !code && patience_recover(self->patience);
}

bool group_write(const group_t *self, const bookmark_t *bookmark, err_t *err)
{
    rd_kafka_topic_partition_list_t *list = group_offsets(self->topic, bookmark);
    rd_kafka_resp_err_t code;
    do
        code = rd_kafka_commit(kafka_client_handle(self->client), list, false);
    while (code && endure(self, code, "write the sink's position to its group", err));
    rd_kafka_topic_partition_list_destroy(list);
    return !code && patience_recover(self->patience);
}
