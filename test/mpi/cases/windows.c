/* One-sided communication. Open MPI 4's osc/pt2pt restarts and frees the PML's
 * requests from inside their completion callbacks. */
#include "../harness/transfer.h"

static void put_and_get_between_fences(const struct test *t)
{
    int right = (t->rank + 1) % t->ranks;
    int left = (t->rank + t->ranks - 1) % t->ranks;
    for (int i = 0; i < TYPICAL_SIZES; i++) {
        int size = (int)typical_size(i);
        struct transfer origin = outgoing(MESSAGE(t, 0, size, .serial = t->rank));
        struct transfer echo = incoming(origin.message, size);
        struct transfer target = incoming(MESSAGE(t, 0, size, .serial = left), size);
        MPI_Win window;
        MPI_Win_create(target.buffer.data, size, 1, MPI_INFO_NULL, t->comm, &window);
        MPI_Win_fence(0, window);
        MPI_Put(origin.buffer.data, size, MPI_BYTE, right, 0, size, MPI_BYTE, window);
        MPI_Win_fence(0, window);
        MPI_Get(echo.buffer.data, size, MPI_BYTE, right, 0, size, MPI_BYTE, window);
        MPI_Win_fence(0, window);
        MPI_Win_free(&window);
        struct transfer *all[] = {&origin, &echo, &target};
        for (int j = 0; j < LENGTH(all); j++) {
            check_contents(all[j], size);
            release_transfer(all[j]);
        }
    }
}

static void counter_under_locks(const struct test *t)
{
    enum {
        INCREMENTS = 100
    };
    int counter = 0;
    MPI_Win window;
    MPI_Win_create(&counter, sizeof counter, 1, MPI_INFO_NULL, t->comm, &window);
    for (int i = 0, previous = -1; i < INCREMENTS; i++) {
        int seen;
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Fetch_and_op(&(int){1}, &seen, MPI_INT, 0, 0, MPI_SUM, window);
        MPI_Win_unlock(0, window);
        CHECK(seen > previous);
        previous = seen;
    }
    MPI_Win_free(&window);
    CHECK_EQUAL(counter, t->rank == 0 ? INCREMENTS * t->ranks : 0);
}

static void sleeping_target_serves_a_window(const struct test *t)
{
    enum {
        INCREMENTS = 20
    };
    long counter = 0;
    MPI_Win window;
    MPI_Win_create(&counter, sizeof counter, 1, MPI_INFO_NULL, t->comm, &window);
    for (int i = 0; t->sends && i < INCREMENTS; i++) {
        long seen = -1;
        sleep_ms(i % 10);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, t->peer, 0, window);
        MPI_Fetch_and_op(&(long){1}, &seen, MPI_LONG, t->peer, 0, MPI_SUM, window);
        MPI_Win_unlock(t->peer, window);
        CHECK_EQUAL(seen, i);
    }
    MPI_Barrier(t->comm);
    MPI_Win_free(&window);
    CHECK_EQUAL(counter, t->receives ? INCREMENTS : 0);
}

const struct test_case windows_cases[] = {
    CASE(put_and_get_between_fences, EVERY_RANK),
    CASE(counter_under_locks, EVERY_RANK),
    CASE(sleeping_target_serves_a_window, EVERY_RANK),
    {0},
};
