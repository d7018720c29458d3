#include "opal/runtime/lock.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The holder may need this core, so a waiter soon gives it up. */
enum {
    SPINS_BEFORE_YIELD = 32
};

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

void tern_lock_init(tern_lock_t *lock, bool biased)
{
    lock->biased = biased && membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    atomic_init(&lock->owner_inside, false);
    atomic_init(&lock->detours, lock->biased ? 0 : TERN_LOCK_UNBIASED);
    atomic_init(&lock->taken, false);
    atomic_init(&lock->wanted, false);
}

void tern_lock_enter_contended(tern_lock_t *lock)
{
    for (unsigned spins = 0; !tern_lock_try_enter(lock); spins++) {
        tern_lock_want(lock);
        if (spins < SPINS_BEFORE_YIELD)
            tern_cpu_relax();
        else
            sched_yield();
    }
}

bool tern_lock_try_visit(tern_lock_t *lock)
{
    atomic_store_explicit(&lock->wanted, false, memory_order_relaxed);
    if (!lock->biased)
        return tern_lock_try_enter(lock);
    if (atomic_load_explicit(&lock->owner_inside, memory_order_relaxed))
        return false;

    /* After the barrier, either the owner's store is visible here or it will see this one. */
    atomic_fetch_or(&lock->detours, TERN_LOCK_VISITED);
    if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) &&
        !atomic_load_explicit(&lock->owner_inside, memory_order_acquire))
        return true;
    tern_lock_end_visit(lock);
    return false;
}

void tern_lock_end_visit(tern_lock_t *lock)
{
    if (lock->biased)
        atomic_fetch_and_explicit(&lock->detours, ~TERN_LOCK_VISITED, memory_order_release);
    else
        tern_lock_leave(lock);
}
