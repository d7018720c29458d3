/* Decides whether to load libfabric. That takes up to half a second and runs the constructors of
 * every vendor's library, so a job that has no use for it must not pay. */
#include "opal/mca/btl/fabric/params.h"
#include "opal/mca/btl/registry.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static bool any_path_matches(const char *pattern)
{
    glob_t found;
    const bool matches = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return matches;
}

/* InfiniBand and RoCE adapters are channel adapters; those of iWARP, EFA and usNIC are not. */
static bool is_channel_adapter(const char *node_type_path)
{
    char line[8] = "";
    FILE *file = fopen(node_type_path, "re");
    if (!file)
        return false;
    const bool is_one = fgets(line, sizeof line, file) && strncmp(line, "1:", 2) == 0;
    fclose(file);
    return is_one;
}

static bool has_hardware_to_drive(const tern_port_host_t *host, tern_reason_t *why)
{
    /* Slingshot, Omni-Path and Aries. */
    if (any_path_matches("/dev/{cxi,hfi1_,kgni}[0-9]*"))
        return true;
    const bool verbs_goes_first = !host->named && tern_transport_is_loaded("verbs");
    bool found = false;
    glob_t devices;
    const bool has_devices = glob("/sys/class/infiniband/*/node_type", 0, NULL, &devices) == 0;
    for (size_t i = 0; has_devices && i < devices.gl_pathc; i++)
        found = found || !verbs_goes_first || !is_channel_adapter(devices.gl_pathv[i]);
    globfree(&devices);
    if (!found)
        tern_reason_add(why, "%s; to use it all the same, name a provider, as in %s",
                        has_devices ? "the verbs transport drives this host's devices"
                                    : "this host has no hardware for libfabric",
                        has_devices ? "--mca btl_fabric_provider_include verbs"
                                    : "--mca btl_fabric_provider_include tcp");
    return found;
}

TERN_EXPORT tern_port_open_t tern_btl_fabric_open;

tern_port_t *tern_btl_fabric_open(const tern_port_host_t *host, const tern_value_t *settings,
                                  tern_reason_t *why)
{
    const char *providers = settings[TERN_FABRIC_PROVIDER_INCLUDE].text;
    if (!(providers && *providers) && !has_hardware_to_drive(host, why))
        return NULL;

    /* Merely being loaded, the PSM libraries take these signals from the application. */
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM};
    struct sigaction actions[TERN_COUNT(signals)];
    for (size_t i = 0; i < TERN_COUNT(signals); i++)
        sigaction(signals[i], NULL, &actions[i]);
    tern_port_open_t *open_port = tern_transport_load("libfabric", why);
    for (size_t i = 0; i < TERN_COUNT(signals); i++)
        sigaction(signals[i], &actions[i], NULL);
    return open_port ? open_port(host, settings, why) : NULL;
}
