#include "opal/tools/btltest/job.h"

#include <pmix.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum {
    STILL_MEETING = 1 /* no PMIx status is positive */
};

job_t job;
static pmix_proc_t self;

void job_fail(const char *format, ...)
{
    tern_reason_t cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    tern_log(&job.log, TERN_LOG_ALWAYS, "FAILED: %s", cause.text);
    /* Not every launcher ends the other ranks when one exits. */
    PMIx_Abort(EXIT_FAILURE, "tern-btltest failed", NULL, 0);
    _exit(EXIT_FAILURE);
}

void *job_allocate(size_t count, size_t item_bytes)
{
    void *memory = calloc(count, item_bytes);
    if (!memory)
        job_fail("out of memory; lower --depth, --lanes or the sizes");
    return memory;
}

static void require(pmix_status_t status, const char *what)
{
    if (status != PMIX_SUCCESS)
        job_fail("the launcher could not %s (PMIx: %s)", what, PMIx_Error_string(status));
}

static pmix_value_t *get(pmix_rank_t rank, const char *key)
{
    pmix_proc_t owner = self;
    owner.rank = rank;
    pmix_value_t *value = NULL;
    require(PMIx_Get(&owner, key, NULL, 0, &value), "tell about the other ranks");
    return value;
}

void job_join(void)
{
    const pmix_status_t status = PMIx_Init(&self, NULL, 0);
    if (status != PMIX_SUCCESS) {
        fprintf(stderr,
                "tern-btltest: no launcher answers (PMIx: %s). Start it with one, as in\n"
                "  mpirun -n 2 tern-btltest\n  srun --mpi=pmix -n 2 tern-btltest\n",
                PMIx_Error_string(status));
        _exit(EXIT_FAILURE);
    }
    job.name = self.nspace;
    job.log.rank = self.rank;
    pmix_value_t *size = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);
    job.size = size->data.uint32;
    PMIX_VALUE_RELEASE(size);
}

void job_leave(void)
{
    PMIx_Finalize(NULL, 0);
}

static void met(pmix_status_t status, void *outcome)
{
    atomic_store((atomic_int *)outcome, status);
}

void job_meet(void (*meanwhile)(void))
{
    require(PMIx_Commit(), "take this rank's data");
    pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                           .value = {.type = PMIX_BOOL, .data.flag = true}};
    atomic_int outcome = STILL_MEETING;
    const pmix_status_t status = PMIx_Fence_nb(NULL, 0, &collect, 1, met, &outcome);
    if (status != PMIX_SUCCESS)
        met(status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status, &outcome);
    while (atomic_load(&outcome) == STILL_MEETING) {
        if (meanwhile)
            meanwhile();
        usleep(100);
    }
    require(atomic_load(&outcome), "bring the ranks together");
}

void job_share(const char *key, const void *data, size_t bytes)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)data, bytes}};
    require(PMIx_Put(PMIX_GLOBAL, key, &value), "take this rank's data");
}

void job_fetch(unsigned rank, const char *key, void *data, size_t bytes)
{
    pmix_value_t *value = get(rank, key);
    if (value->type != PMIX_BYTE_OBJECT || value->data.bo.size != bytes)
        job_fail("rank %u runs another release of tern-btltest", rank);
    memcpy(data, value->data.bo.bytes, bytes);
    PMIX_VALUE_RELEASE(value);
}
