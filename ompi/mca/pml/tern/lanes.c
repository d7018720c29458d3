/* Setting up the lanes and their transports, and finding peers for them. */
#include "ompi/mca/pml/tern/pml.h"

#include "ompi/engine/summary.h"
#include "ompi/mca/pml/tern/memory_hooks.h"
#include "ompi/mca/pml/tern/request.h"
#include "ompi/mca/pml/tern/sleep.h"
#include "opal/mca/btl/bridge/shim.h"
#include "opal/mca/btl/card.h"
#include "opal/mca/btl/registry.h"
#include "opal/runtime/directory.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    THREADED_LANES = 8
};

static tern_value_t transport_settings[TERN_MAX_PORTS][TERN_MAX_PARAMS];

static uint64_t process_named(opal_process_name_t name)
{
    return (uint64_t)name.jobid << 32 | name.vpid;
}

static uint64_t process_of(void *communicator, int rank)
{
    const ompi_communicator_t *comm = communicator;
    return process_named(ompi_group_get_proc_name(comm->c_remote_group, rank));
}

static tern_endpoint_t *connect_peer(tern_lane_t *lane, uint64_t process, uint32_t context_id,
                                     tern_reason_t *why)
{
    const char *job = tern_ompi_job_name((opal_jobid_t)(process >> 32));
    if (!job) {
        tern_reason_add(why, "the launcher does not know its job");
        return NULL;
    }
    tern_card_t card;
    card.bytes = tern_directory_look_up(job, (uint32_t)process, &card.size, why);
    if (!card.bytes) {
        return NULL;
    }
    tern_endpoint_t *endpoint =
        tern_card_connect(&card, process, context_id, lane->ports, lane->port_count, why);
    free(card.bytes);
    return endpoint;
}

static void alert_helper(void)
{
    tern_helper_t *helper = tern_pml.helper;
    if (helper) {
        tern_helper_alert(helper);
    }
}

static bool out_of_memory(tern_reason_t *why)
{
    tern_reason_add(why, "out of memory");
    return false;
}

static unsigned local_processes(void)
{
    return (unsigned)opal_process_info.num_local_peers + 1;
}

static void settle_automatic_settings(void)
{
    int64_t *lanes = &tern_pml.settings[TERN_PARAM_LANES].integer;
    if (!*lanes) {
        *lanes = tern_pml.threaded ? THREADED_LANES : 1;
    }
    int64_t *ceiling = &tern_pml.settings[TERN_PARAM_UNEXPECTED_CEILING].integer;
    if (!*ceiling) {
        *ceiling = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / local_processes() / 2;
    }
}

static bool create_lanes(tern_reason_t *why)
{
    tern_lane_host_t host = {
        .process_of = process_of,
        .connect = connect_peer,
        .alert = alert_helper,
        .rouse = tern_rouse_sleepers,
        .log = &tern_pml.log,
        .topology = opal_hwloc_base_get_topology() == OPAL_SUCCESS ? opal_hwloc_topology : NULL,
        .local_processes = local_processes(),
        .extra_allowances = &tern_pml.extra_allowances,
        .settings = tern_pml.settings,
    };
    tern_name_t name = {
        .process = process_named(OPAL_PROC_MY_NAME),
        .lane_count = (uint32_t)tern_pml.settings[TERN_PARAM_LANES].integer,
    };
    for (; name.lane < name.lane_count; name.lane++) {
        tern_lane_t *lane = tern_lane_create(&host, &name, !tern_pml.threaded);
        if (!lane) {
            return out_of_memory(why);
        }
        tern_requests_init(lane);
        tern_pml.lanes[tern_pml.lane_count++] = lane;
    }
    return true;
}

/* Open MPI has applied `--mca btl`: a transport is allowed exactly when its shim is loaded. */
static const tern_shim_t *loaded_shim(const char *name)
{
    mca_base_component_list_item_t *item;
    OPAL_LIST_FOREACH (item, &opal_btl_base_framework.framework_components,
                       mca_base_component_list_item_t) {
        if (strcmp(item->cli_component->mca_component_name, name) == 0) {
            return (const tern_shim_t *)item->cli_component;
        }
    }
    return NULL;
}

static bool user_named_the_transports(void)
{
    const char *selection = opal_btl_base_framework.framework_selection;
    return selection && selection[0] && selection[0] != '^';
}

/* Gives every lane a port, or none: a peer may need any of them. */
static bool open_transport(const tern_param_table_t *transport, const tern_value_t *settings,
                           tern_reason_t *why)
{
    tern_port_t *ports[TERN_MAX_LANES];
    const unsigned lane_count = tern_pml.lane_count;
    for (unsigned i = 0; i < lane_count; i++) {
        tern_port_host_t *host = &tern_pml.lanes[i]->port_host;
        host->named = user_named_the_transports();
        host->watch_releases = tern_memory_hooks_watch;
        ports[i] = tern_transport_open(transport, host, settings, why);
        if (!ports[i]) {
            while (i--) {
                ports[i]->close(ports[i]);
            }
            return false;
        }
    }
    for (unsigned i = 0; i < lane_count; i++) {
        tern_lane_add_port(tern_pml.lanes[i], ports[i]);
    }
    return true;
}

static bool open_transports(tern_reason_t *why)
{
    for (unsigned i = 0; tern_transports[i]; i++) {
        const tern_param_table_t *transport = tern_transports[i];
        const tern_shim_t *shim = loaded_shim(transport->component);
        if (!shim) {
            continue;
        }
        if (!tern_variables_resolve(transport, shim->values, transport_settings[i], why)) {
            return false;
        }
        tern_reason_t refusal = {0};
        if (open_transport(transport, transport_settings[i], &refusal)) {
            tern_log(&tern_pml.log, TERN_LOG_DETAIL, "%s is open", transport->component);
        } else if (user_named_the_transports()) {
            tern_reason_add(why, "%s: %s", transport->component, refusal.text);
            return false;
        } else {
            tern_log(&tern_pml.log, TERN_LOG_DETAIL, "%s is not used: %s", transport->component,
                     refusal.text);
        }
    }
    return true;
}

static bool publish_card(tern_reason_t *why)
{
    tern_card_t card = {0};
    bool written = tern_card_begin(&card, tern_pml.lane_count);
    for (unsigned i = 0; i < tern_pml.lane_count; i++) {
        for (unsigned port = 0; port < tern_pml.lanes[i]->port_count; port++) {
            written = written && tern_card_add(&card, i, tern_pml.lanes[i]->ports[port]);
        }
    }
    bool published =
        written ? tern_directory_publish(card.bytes, card.size, why) : out_of_memory(why);
    free(card.bytes);
    return published;
}

bool tern_pml_open_lanes(tern_reason_t *why)
{
    settle_automatic_settings();
    if (!create_lanes(why) || !open_transports(why) || !publish_card(why)) {
        return false;
    }
    tern_pml.helper =
        tern_sleep_init() ? tern_helper_start(tern_pml.lanes, tern_pml.lane_count) : NULL;
    if (!tern_pml.helper) {
        tern_reason_add(why, "cannot start a thread (%s); check ulimit -u, -n and -v",
                        strerror(errno));
    }
    return tern_pml.helper != NULL;
}

void tern_pml_close_lanes(void)
{
    tern_helper_t *helper = atomic_exchange(&tern_pml.helper, NULL);
    if (helper) {
        tern_helper_stop(helper);
    }
    tern_sleep_finalise();
    tern_summary_log_traffic(tern_pml.lanes, tern_pml.lane_count, &tern_pml.log);
    for (; tern_pml.lane_count; tern_pml.lane_count--) {
        tern_lane_destroy(tern_pml.lanes[tern_pml.lane_count - 1]);
    }
    tern_memory_hooks_stop();
}
