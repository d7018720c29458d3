/* The lane's lock, biased and not. */
#include "opal/runtime/lock.h"
#include "test/unit/harness/harness.h"

#include <pthread.h>
#include <sched.h>

enum {
    VISITS = 2000,
    ENTRIES = 100000
};

typedef struct room {
    tern_lock_t lock;
    volatile unsigned long entries; /* loses counts if two threads are inside */
    atomic_bool visits_over;
} room_t;

static void count_entry(room_t *room)
{
    const unsigned long before = room->entries;
    tern_cpu_relax();
    room->entries = before + 1;
}

static void init_biased(tern_lock_t *lock)
{
    tern_lock_init(lock, true);
    if (!lock->biased) {
        print_message("skipped: the kernel refuses membarrier\n");
        skip();
    }
}

static void owner_and_visitor_keep_each_other_out(TERN_UNUSED void **state)
{
    for (int biased = 0; biased < 2; biased++) {
        tern_lock_t lock;
        tern_lock_init(&lock, biased);
        tern_lock_enter(&lock);
        assert_false(tern_lock_try_visit(&lock));
        tern_lock_leave(&lock);

        assert_true(tern_lock_try_visit(&lock));
        assert_false(tern_lock_try_enter(&lock));
        assert_false(tern_lock_enter_biased(&lock));
        tern_lock_leave_biased(&lock);
        tern_lock_end_visit(&lock);

        assert_int_equal(tern_lock_enter_biased(&lock), lock.biased);
        tern_lock_leave_biased(&lock);
    }
}

static void forbidding_shortcuts_leaves_the_long_way(TERN_UNUSED void **state)
{
    tern_lock_t lock;
    init_biased(&lock);
    assert_true(tern_lock_try_visit(&lock));
    tern_lock_forbid_shortcuts(&lock);
    tern_lock_end_visit(&lock);
    assert_false(tern_lock_enter_biased(&lock));
    tern_lock_leave_biased(&lock);
    assert_true(tern_lock_try_enter(&lock));
}

static void *visit_often(void *argument)
{
    room_t *room = argument;
    for (unsigned visits = 0; visits < VISITS;) {
        if (tern_lock_try_visit(&room->lock)) {
            count_entry(room);
            tern_lock_end_visit(&room->lock);
            visits++;
        }
    }
    room->visits_over = true;
    return NULL;
}

static void the_biased_lock_excludes_a_visiting_thread(TERN_UNUSED void **state)
{
    room_t room = {0};
    init_biased(&room.lock);
    pthread_t visitor;
    assert_int_equal(pthread_create(&visitor, NULL, visit_often, &room), 0);
    unsigned long entries = 0;
    for (; !room.visits_over; entries++) {
        if (!tern_lock_enter_biased(&room.lock)) {
            tern_lock_leave_biased(&room.lock);
            tern_lock_enter(&room.lock);
        }
        count_entry(&room);
        tern_lock_leave(&room.lock);
        /* On one core the visitor would otherwise nearly always find the owner inside. */
        if (entries % 64 == 0)
            sched_yield();
    }
    pthread_join(visitor, NULL);
    assert_int_equal(room.entries, entries + VISITS);
}

static void *enter_often(void *argument)
{
    room_t *room = argument;
    for (unsigned i = 0; i < ENTRIES; i++) {
        tern_lock_enter(&room->lock);
        count_entry(room);
        tern_lock_leave(&room->lock);
    }
    return NULL;
}

static void the_unbiased_lock_excludes_every_thread(TERN_UNUSED void **state)
{
    room_t room = {0};
    tern_lock_init(&room.lock, false);
    pthread_t threads[3];
    for (size_t i = 0; i < TERN_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, i ? enter_often : visit_often, &room),
                         0);
    for (size_t i = 0; i < TERN_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(room.entries, 2 * ENTRIES + VISITS);
}

static void *try_once(void *lock)
{
    if (!tern_lock_try_enter(lock))
        return NULL;
    tern_lock_leave(lock);
    return lock;
}

static bool another_thread_gets_in(tern_lock_t *lock)
{
    pthread_t other;
    void *result = NULL;
    assert_int_equal(pthread_create(&other, NULL, try_once, lock), 0);
    pthread_join(other, &result);
    return result != NULL;
}

static void a_sole_user_is_favoured_until_another_comes(TERN_UNUSED void **state)
{
    room_t room = {0};
    init_biased(&room.lock);
    tern_lock_init(&room.lock, false);
    assert_false(tern_lock_enter_as_favourite(&room.lock));
    enter_often(&room);
    assert_true(tern_lock_enter_as_favourite(&room.lock));
    assert_false(another_thread_gets_in(&room.lock));
    assert_false(another_thread_gets_in(&room.lock));
    tern_lock_leave(&room.lock);
    assert_true(another_thread_gets_in(&room.lock));
    assert_false(tern_lock_enter_as_favourite(&room.lock));
}

static void a_waiting_owner_asks_the_visitor_to_leave(TERN_UNUSED void **state)
{
    room_t room = {0};
    tern_lock_init(&room.lock, true);
    assert_true(tern_lock_try_visit(&room.lock));
    assert_false(tern_lock_is_wanted(&room.lock));
    pthread_t owner;
    assert_int_equal(pthread_create(&owner, NULL, enter_often, &room), 0);
    while (!tern_lock_is_wanted(&room.lock))
        sched_yield();
    const unsigned long entries_meanwhile = room.entries;
    tern_lock_end_visit(&room.lock);
    pthread_join(owner, NULL);
    assert_int_equal(entries_meanwhile, 0);
    assert_true(tern_lock_try_visit(&room.lock));
    assert_false(tern_lock_is_wanted(&room.lock));
}

SUBJECT(lock, CASE(owner_and_visitor_keep_each_other_out),
        CASE(forbidding_shortcuts_leaves_the_long_way),
        CASE(the_biased_lock_excludes_a_visiting_thread),
        CASE(the_unbiased_lock_excludes_every_thread),
        CASE(a_sole_user_is_favoured_until_another_comes),
        CASE(a_waiting_owner_asks_the_visitor_to_leave))
