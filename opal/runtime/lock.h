/* The lock on a lane. While one application thread uses MPI at a time, the lock is biased: that
 * thread, the owner, takes it with plain stores, and the rare visitor (the helper thread) pays for
 * both with membarrier(2). Otherwise it is a spin lock that yields. */
#ifndef TERN_LOCK_H
#define TERN_LOCK_H

#include "opal/class/compiler.h"

#include <stdatomic.h>

/* Reasons why the owner cannot take the short way in. */
enum {
    TERN_LOCK_VISITED = 1,
    TERN_LOCK_UNBIASED = 2,
    TERN_LOCK_NO_SHORTCUTS = 4
};

typedef struct tern_lock {
    atomic_bool owner_inside; /* biased only */
    atomic_uchar detours;
    atomic_bool taken;  /* unbiased only */
    atomic_bool wanted; /* somebody waits, so a visitor should leave */
    bool biased;
} tern_lock_t;

/* The lock is biased if that is asked for and the kernel allows it. */
void tern_lock_init(tern_lock_t *lock, bool biased);

/* Announces the owner, and returns the detours. */
TERN_INLINE unsigned tern_lock_knock(tern_lock_t *lock)
{
    atomic_store_explicit(&lock->owner_inside, true, memory_order_relaxed);
    /* The visitor's membarrier turns this into a full fence. */
    atomic_signal_fence(memory_order_seq_cst);
    /* Pairs with the release in tern_lock_end_visit. */
    return atomic_load_explicit(&lock->detours, memory_order_acquire);
}

/* The short way in, for fast paths: true if the lock is biased and free, and shortcuts are allowed.
 * Whatever the answer, tern_lock_leave_biased follows. */
TERN_INLINE bool tern_lock_enter_biased(tern_lock_t *lock)
{
    return !tern_lock_knock(lock);
}

/* Makes tern_lock_enter_biased fail from now on, so that fast paths need not test a rare state. */
static inline void tern_lock_forbid_shortcuts(tern_lock_t *lock)
{
    atomic_fetch_or(&lock->detours, TERN_LOCK_NO_SHORTCUTS);
}

TERN_INLINE void tern_lock_leave_biased(tern_lock_t *lock)
{
    /* Pairs with the acquire in tern_lock_try_visit. */
    atomic_store_explicit(&lock->owner_inside, false, memory_order_release);
}

/* Never waits. */
TERN_INLINE bool tern_lock_try_enter(tern_lock_t *lock)
{
    if (!lock->biased)
        return !atomic_load_explicit(&lock->taken, memory_order_relaxed) &&
               !atomic_exchange_explicit(&lock->taken, true, memory_order_acquire);
    if (TERN_LIKELY(!(tern_lock_knock(lock) & TERN_LOCK_VISITED)))
        return true;
    tern_lock_leave_biased(lock);
    return false;
}

static inline bool tern_lock_is_wanted(const tern_lock_t *lock)
{
    return atomic_load_explicit(&lock->wanted, memory_order_relaxed);
}

/* Asks a visitor to leave. */
static inline void tern_lock_want(tern_lock_t *lock)
{
    if (!tern_lock_is_wanted(lock))
        atomic_store_explicit(&lock->wanted, true, memory_order_relaxed);
}

void tern_lock_enter_contended(tern_lock_t *lock);

TERN_INLINE void tern_lock_enter(tern_lock_t *lock)
{
    if (TERN_UNLIKELY(!tern_lock_try_enter(lock)))
        tern_lock_enter_contended(lock);
}

TERN_INLINE void tern_lock_leave(tern_lock_t *lock)
{
    if (lock->biased)
        tern_lock_leave_biased(lock);
    else
        atomic_store_explicit(&lock->taken, false, memory_order_release);
}

/* For the one visiting thread. Never waits, and may cost a system call. */
bool tern_lock_try_visit(tern_lock_t *lock);
void tern_lock_end_visit(tern_lock_t *lock);

#endif
