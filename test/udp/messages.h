/* Numbered messages whose size, header and every byte follow from the number, so that a receiver
 * can tell any loss, repetition, reordering or damage. */
#ifndef TEST_UDP_MESSAGES_H
#define TEST_UDP_MESSAGES_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "opal/reliable/faults.h"
#include "opal/reliable/record.h"

#include <cmocka.h>

typedef struct series {
    size_t least_bytes;
    size_t most_bytes;
    uint64_t count; /* how many are to be sent */
    uint64_t sent;
    uint64_t received;
    uint64_t received_bytes;
} series_t;

typedef struct message {
    tern_header_t header;
    const char *body;
    size_t bytes;
} message_t;

message_t series_message(const series_t *series, uint64_t number);
/* Fails the test unless this is the series' next message. Fits `deliver`. */
bool series_receive(void *series, tern_header_t header, const void *body, size_t bytes);

#endif
