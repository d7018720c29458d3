/* The inbox: fixed slots from any number of writers to one reader. A writer claims a position with
 * one compare-and-swap and publishes its slot by stamping it. */
#ifndef TERN_SHM_INBOX_H
#define TERN_SHM_INBOX_H

#include "opal/mca/btl/shm/layout.h"

typedef struct shm_inbox_writer {
    shm_inbox_t *inbox;
    uint64_t free_until; /* positions below this were free when last looked at */
    uint64_t position;   /* of the slot that is claimed and not yet published */
} shm_inbox_writer_t;

static inline shm_slot_t *shm_inbox_slot(shm_inbox_t *inbox, uint64_t position)
{
    return &inbox->slots[position % SHM_INBOX_SLOTS];
}

static inline tern_record_t *shm_slot_record(shm_slot_t *slot)
{
    return (tern_record_t *)slot->record;
}

/* NULL when the inbox is full. The reader waits at this slot until it is published. */
static inline tern_record_t *shm_inbox_claim(shm_inbox_writer_t *writer)
{
    shm_inbox_t *inbox = writer->inbox;
    uint64_t position = atomic_load_explicit(&inbox->claimed, memory_order_relaxed);
    do {
        if (position >= writer->free_until) {
            /* Pairs with the release in shm_inbox_release. */
            writer->free_until =
                atomic_load_explicit(&inbox->consumed, memory_order_acquire) + SHM_INBOX_SLOTS;
            if (position >= writer->free_until)
                return NULL;
        }
    } while (!atomic_compare_exchange_weak_explicit(&inbox->claimed, &position, position + 1,
                                                    memory_order_relaxed, memory_order_relaxed));
    writer->position = position;
    return shm_slot_record(shm_inbox_slot(inbox, position));
}

static inline void shm_inbox_publish(shm_inbox_writer_t *writer, const shm_locator_t *sender,
                                     uint64_t control, uint64_t word)
{
    shm_slot_t *slot = shm_inbox_slot(writer->inbox, writer->position);
    slot->sender = *sender;
    atomic_store_explicit(&shm_slot_record(slot)->control, control, memory_order_relaxed);
    shm_slot_record(slot)->word = word;
    /* Pairs with the acquire in shm_inbox_peek. */
    atomic_store_explicit(&slot->stamp, writer->position + 1, memory_order_release);
}

/* The slot at the reader's position, or NULL if it is not published yet. */
static inline shm_slot_t *shm_inbox_peek(shm_inbox_t *inbox, uint64_t position)
{
    shm_slot_t *slot = shm_inbox_slot(inbox, position);
    return atomic_load_explicit(&slot->stamp, memory_order_acquire) == position + 1 ? slot : NULL;
}

/* Lets writers reuse the slots before `position`. */
static inline void shm_inbox_release(shm_inbox_t *inbox, uint64_t position)
{
    atomic_store_explicit(&inbox->consumed, position, memory_order_release);
}

#endif
