#include "opal/runtime/deaths.h"

#include <pmix.h>
#include <stdlib.h>

typedef struct death {
    uint32_t rank;
    const struct death *earlier;
} death_t;

/* PMIx is one per process, and gives its handlers no context. */
static pmix_proc_t self;
static const death_t *_Atomic latest;

static void note(const pmix_proc_t *process)
{
    death_t *death = PMIX_CHECK_NSPACE(process->nspace, self.nspace) ? malloc(sizeof *death) : NULL;
    if (death) {
        *death = (death_t){process->rank, latest};
        latest = death;
    }
}

/* Runs on PMIx's one progress thread. */
static void on_event(TERN_UNUSED size_t handler, TERN_UNUSED pmix_status_t status,
                     TERN_UNUSED const pmix_proc_t *source, pmix_info_t info[], size_t info_count,
                     TERN_UNUSED pmix_info_t results[], TERN_UNUSED size_t result_count,
                     pmix_event_notification_cbfunc_fn_t pass_on, void *chain)
{
    for (size_t i = 0; i < info_count; i++)
        if (PMIX_CHECK_KEY(&info[i], PMIX_EVENT_AFFECTED_PROC) && info[i].value.type == PMIX_PROC)
            note(info[i].value.data.proc);
    if (pass_on)
        pass_on(PMIX_SUCCESS, NULL, 0, NULL, NULL, chain);
}

static void on_registered(TERN_UNUSED pmix_status_t status, TERN_UNUSED size_t handler,
                          TERN_UNUSED void *context)
{
    /* Its presence keeps start-up from waiting for the launcher's answer. */
}

void tern_deaths_watch(void)
{
    static pmix_status_t events[] = {PMIX_ERR_PROC_ABORTED, PMIX_ERR_PROC_ABORTED_BY_SIG,
                                     PMIX_ERR_PROC_TERM_WO_SYNC};
    const char *job = getenv("PMIX_NAMESPACE");
    if (!job || *self.nspace || !PMIx_Initialized())
        return;
    PMIX_LOAD_NSPACE(self.nspace, job);
    PMIx_Register_event_handler(events, TERN_COUNT(events), NULL, 0, on_event, on_registered, NULL);
}

bool tern_deaths_happened(void)
{
    return latest != NULL;
}

bool tern_deaths_include(uint32_t rank)
{
    const death_t *death = latest;
    while (death && death->rank != rank)
        death = death->earlier;
    return death != NULL;
}
