/* The lock on a lane. It is biased: one thread takes it with plain stores, and any other pays for
 * both with membarrier(2).
 *
 * While one application thread uses MPI at a time, the bias is to whichever that is, and only the
 * helper thread pays. With several, it is a spin lock that yields, and becomes biased to a thread
 * that has long been its only user. */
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

/* Threads are numbered from 1 as they first meet a lock. Later ones than these never get a bias. */
enum {
    TERN_LOCK_THREADS = 128,
    TERN_LOCK_NOBODY = TERN_LOCK_THREADS
};

typedef struct tern_lock {
    bool biased; /* for good, to the application */
    atomic_bool owner_inside;
    atomic_uchar detours;
    atomic_bool wanted; /* somebody waits, so a visitor should leave */

    /* For several threads. `taken` guards the three members after it. */
    atomic_uint favourite;
    atomic_bool taken;
    unsigned deposed; /* a former favourite that may still be inside */
    unsigned latest;
    unsigned streak; /* how often in a row `latest` has taken the lock */
    bool may_favour;
    atomic_bool inside[TERN_LOCK_THREADS];
} tern_lock_t;

/* 0 until the thread has a number. */
extern _Thread_local unsigned tern_thread_number __attribute__((tls_model("initial-exec")));

/* `biased` says that one application thread uses the lock at a time. */
void tern_lock_init(tern_lock_t *lock, bool biased);

/* The first membarrier of a process takes milliseconds. Any thread may pay that in advance. */
void tern_lock_warm_up(void);

/* Announces the owner, and returns the detours. */
TERN_INLINE unsigned tern_lock_knock(tern_lock_t *lock)
{
    atomic_store_explicit(&lock->owner_inside, true, memory_order_relaxed);
    /* The visitor's membarrier turns this into a full fence. */
    atomic_signal_fence(memory_order_seq_cst);
    /* Pairs with the release in tern_lock_end_visit. */
    return atomic_load_explicit(&lock->detours, memory_order_acquire);
}

/* The short way in, for fast paths: true if the lock is biased for good and free, and shortcuts are
 * allowed. Whatever the answer, tern_lock_leave_biased follows. */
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

bool tern_lock_try_take(tern_lock_t *lock);

TERN_INLINE void tern_lock_leave_as_favourite(tern_lock_t *lock)
{
    /* Pairs with the acquire of whoever deposes this thread. */
    atomic_store_explicit(&lock->inside[tern_thread_number], false, memory_order_release);
}

TERN_INLINE bool tern_lock_enter_as_favourite(tern_lock_t *lock)
{
    const unsigned self = tern_thread_number;
    if (atomic_load_explicit(&lock->favourite, memory_order_relaxed) != self)
        return false;
    atomic_store_explicit(&lock->inside[self], true, memory_order_relaxed);
    /* The membarrier of whoever deposes this thread turns this into a full fence. */
    atomic_signal_fence(memory_order_seq_cst);
    if (TERN_LIKELY(atomic_load_explicit(&lock->favourite, memory_order_acquire) == self))
        return true;
    tern_lock_leave_as_favourite(lock);
    return false;
}

/* Never waits. */
TERN_INLINE bool tern_lock_try_enter(tern_lock_t *lock)
{
    if (TERN_UNLIKELY(!lock->biased))
        return tern_lock_enter_as_favourite(lock) || tern_lock_try_take(lock);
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
    if (TERN_LIKELY(lock->biased)) {
        tern_lock_leave_biased(lock);
        return;
    }
    /* Either store pairs with an acquire in tern_lock_try_take. */
    atomic_bool *inside = &lock->inside[tern_thread_number];
    atomic_store_explicit(atomic_load_explicit(inside, memory_order_relaxed) ? inside
                                                                             : &lock->taken,
                          false, memory_order_release);
}

/* For the one visiting thread. Never waits, and may cost a system call. */
bool tern_lock_try_visit(tern_lock_t *lock);
void tern_lock_end_visit(tern_lock_t *lock);

#endif
