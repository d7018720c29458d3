/* The sending half of a channel: what to send next, and what to make of acknowledgements. */
#ifndef TERN_RELIABLE_SENDER_H
#define TERN_RELIABLE_SENDER_H

#include "opal/reliable/channel.h"

/* Whether the peer can have sent this. `receipt` is NULL in a data packet. */
bool tern_sender_is_plausible(const tern_channel_t *channel, const tern_packet_header_t *header,
                              const tern_receipt_t *receipt, size_t range_count);
void tern_sender_take_ack(tern_channel_t *channel, uint64_t now_ns,
                          const tern_packet_header_t *header, const tern_receipt_t *receipt,
                          size_t range_count);

/* Launches the next burst, lost bytes first. NULL when there is none or no window for it. */
const tern_flight_t *tern_sender_next_burst(tern_channel_t *channel, uint64_t now_ns,
                                            unsigned most_packets, bool *wants_answer);
/* Counts a probe as sent, and returns its serial. */
uint32_t tern_sender_probe(tern_channel_t *channel, uint64_t now_ns);
uint64_t tern_sender_deadline(const tern_sender_t *sender);

#endif
