#include "opal/runtime/lock.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The holder may need this core, so a waiter soon gives it up. */
enum {
    SPINS_BEFORE_YIELD = 32
};

/* So many locked instructions cost about as much as taking the bias away again. */
enum {
    STREAK_FOR_BIAS = 512
};

_Thread_local unsigned tern_thread_number;

static long membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0);
}

void tern_lock_warm_up(void)
{
    membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

/* A full fence on every thread of the process. */
static bool fence_all(void)
{
    if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0)
        return true;
    tern_lock_warm_up();
    return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0;
}

void tern_lock_init(tern_lock_t *lock, bool biased)
{
    const long commands = membarrier(MEMBARRIER_CMD_QUERY);
    const bool possible = commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    *lock = (tern_lock_t){
        .biased = biased && possible,
        .detours = biased && possible ? 0 : TERN_LOCK_UNBIASED,
        .favourite = TERN_LOCK_NOBODY,
        .may_favour = possible,
    };
}

/* With `taken` held. Returns whether no favourite is inside, or can enter any more. */
static bool depose_favourite(tern_lock_t *lock)
{
    const unsigned favourite = atomic_load_explicit(&lock->favourite, memory_order_relaxed);
    if (favourite != TERN_LOCK_NOBODY) {
        /* After the barrier, either its store to `inside` is visible here or it will see this one.
         */
        atomic_store(&lock->favourite, TERN_LOCK_NOBODY);
        if (!fence_all()) {
            atomic_store(&lock->favourite, favourite);
            return false;
        }
        lock->deposed = favourite;
        lock->streak = 0;
    }
    if (lock->deposed && atomic_load_explicit(&lock->inside[lock->deposed], memory_order_acquire))
        return false;
    lock->deposed = 0;
    return true;
}

static unsigned own_number(void)
{
    static atomic_uint numbered;
    if (!tern_thread_number && numbered < TERN_LOCK_THREADS) {
        const unsigned number = ++numbered;
        tern_thread_number = number < TERN_LOCK_THREADS ? number : 0;
    }
    return tern_thread_number;
}

bool tern_lock_try_take(tern_lock_t *lock)
{
    if (atomic_load_explicit(&lock->taken, memory_order_relaxed) ||
        atomic_exchange_explicit(&lock->taken, true, memory_order_acquire))
        return false;
    if (!depose_favourite(lock)) {
        atomic_store_explicit(&lock->taken, false, memory_order_release);
        return false;
    }
    const unsigned self = own_number();
    lock->streak = lock->latest == self ? lock->streak + 1 : 0;
    lock->latest = self;
    if (lock->streak == STREAK_FOR_BIAS && self && lock->may_favour)
        atomic_store_explicit(&lock->favourite, self, memory_order_relaxed);
    return true;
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
    if (fence_all() && !atomic_load_explicit(&lock->owner_inside, memory_order_acquire))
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
