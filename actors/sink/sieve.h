// sink/sieve.h: runs a sink's steps on its chunks, and gathers what they leave into groups.
//
// Groups are made after the steps, so a filter that keeps few rows still fills its row groups.
// Every parcel passes through in order. A commit comes out with the counts of the rows before it.
#pragma once
#include "sink/courier.h"

// Set the first two fields, and zero the rest.
typedef struct {
    courier_t *courier;
    size_t group_bytes;

    lane_t sifting;
    arena_t *arenas; // one for each of the pool's threads
    parcel_t *group;
    // Of the open commit.
    tally_t tally;
    int64_t rows;
    bool *has_rows; // for each input
} sieve_t;

void sieve_open(sieve_t *self);
void sieve_close(sieve_t *self);

// Consumes the parcel. One of rows has a single chunk, whose credit returns once it is sifted.
void sieve_send(sieve_t *self, parcel_t **parcel_p);
