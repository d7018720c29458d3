#include "opal/runtime/directory.h"

#include <pmix.h>

#define CARD_KEY "tern.card"

bool tern_directory_publish(const void *card, size_t bytes, tern_reason_t *why)
{
    /* An isolated singleton has no launcher, and nobody to tell. */
    if (!PMIx_Initialized())
        return true;
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)card, bytes}};
    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, CARD_KEY, &value);
    if (status != PMIX_SUCCESS)
        tern_reason_add(why, "PMIx refused this rank's addresses (%s)", PMIx_Error_string(status));
    return status == PMIX_SUCCESS;
}

void *tern_directory_look_up(const char *job, uint32_t rank, size_t *bytes, tern_reason_t *why)
{
    pmix_proc_t process;
    PMIX_LOAD_PROCID(&process, job, rank);
    pmix_value_t *value = NULL;
    pmix_status_t status = PMIx_Get(&process, CARD_KEY, NULL, 0, &value);
    if (status != PMIX_SUCCESS) {
        tern_reason_add(
            why,
            "it has published no Tern address (PMIx: %s); every rank must run with --mca pml tern",
            PMIx_Error_string(status));
        return NULL;
    }
    void *card = NULL;
    if (value->type == PMIX_BYTE_OBJECT && value->data.bo.bytes) {
        card = value->data.bo.bytes;
        *bytes = value->data.bo.size;
        value->data.bo.bytes = NULL;
    } else {
        tern_reason_add(why, "what it has published is no Tern address");
    }
    PMIX_VALUE_RELEASE(value);
    return card;
}
