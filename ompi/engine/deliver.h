/* What a transport hands over: matching envelopes, and passing all else to its handler. */
#ifndef TERN_DELIVER_H
#define TERN_DELIVER_H

#include "opal/mca/btl/contract.h"

/* The `deliver` and `deliver_records` of every port; `owner` is a peer. */
bool tern_deliver(void *owner, tern_header_t header, const void *body, size_t bytes);
char *tern_deliver_records(void *owner, char *first, const char *bound, bool *go_on);

#endif
