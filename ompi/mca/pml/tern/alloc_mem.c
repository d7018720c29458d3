/* MPI_Alloc_mem on transparent huge pages, which the kernel copies between ranks and a NIC
 * registers several times as fast. Open MPI asks its mpool components for that memory, so Tern is
 * one of them for as long as it is the PML. */
#include "ompi/mca/pml/tern/pml.h"

#include <sys/mman.h>

#define HUGE_PAGE_BYTES (2 * TERN_MIB)

static void *allocate(TERN_UNUSED mca_mpool_base_module_t *pool, size_t bytes, size_t alignment,
                      TERN_UNUSED uint32_t flags)
{
    /* Rounding up then wastes at most half. */
    const bool huge = bytes >= HUGE_PAGE_BYTES / 2 && bytes <= SIZE_MAX - HUGE_PAGE_BYTES;
    void *memory = NULL;
    if (huge) {
        bytes = tern_round_up(bytes, HUGE_PAGE_BYTES);
    }
    if (posix_memalign(&memory, tern_max(alignment, huge ? HUGE_PAGE_BYTES : TERN_CACHE_LINE),
                       bytes) == 0 &&
        huge) {
        (void)madvise(memory, bytes, MADV_HUGEPAGE);
    }
    return memory;
}

static void release(TERN_UNUSED mca_mpool_base_module_t *pool, void *memory)
{
    free(memory);
}

static mca_mpool_base_module_t module = {.mpool_alloc = allocate, .mpool_free = release};

/* Hints, from the application or the site, ask for some other kind of memory. */
static int query(const char *hints, int *priority, mca_mpool_base_module_t **chosen)
{
    if (hints || mca_mpool_base_default_module->mpool_component) {
        return OPAL_ERR_NOT_AVAILABLE;
    }
    *priority = mca_mpool_base_default_priority + 1;
    *chosen = &module;
    return OPAL_SUCCESS;
}

static mca_mpool_base_component_t component = {.mpool_query = query};
static mca_base_component_list_item_t *entry;

void tern_alloc_mem_install(void)
{
    entry = OBJ_NEW(mca_base_component_list_item_t);
    if (entry) {
        entry->cli_component = &component.mpool_version;
        opal_list_append(&opal_mpool_base_framework.framework_components, &entry->super);
    }
}

void tern_alloc_mem_uninstall(void)
{
    if (entry) {
        opal_list_remove_item(&opal_mpool_base_framework.framework_components, &entry->super);
        OBJ_RELEASE(entry);
    }
}
