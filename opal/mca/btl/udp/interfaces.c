#include "opal/mca/btl/udp/interfaces.h"

#include "opal/mca/btl/udp/ip.h"
#include "opal/mca/btl/udp/params.h"

#include <errno.h>
#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_near(hwloc_topology_t topology, const char *name)
{
    hwloc_obj_t device = NULL;
    do
        device = topology ? hwloc_get_next_osdev(topology, device) : NULL;
    while (device && (!device->name || strcmp(device->name, name) != 0));

    cpu_set_t affinity;
    if (!device || sched_getaffinity(0, sizeof affinity, &affinity))
        return false;
    hwloc_bitmap_t cores = hwloc_bitmap_alloc();
    if (!cores)
        return false;
    hwloc_cpuset_from_glibc_sched_affinity(topology, cores, &affinity, sizeof affinity);
    bool near =
        hwloc_bitmap_intersects(cores, hwloc_get_non_io_ancestor_obj(topology, device)->cpuset);
    hwloc_bitmap_free(cores);
    return near;
}

static struct in6_addr ip_of(const struct sockaddr *address)
{
    return tern_udp_target_of((const tern_sockaddr_t *)address).ip;
}

static unsigned prefix_bits_of(const struct ifaddrs *entry)
{
    struct in6_addr mask = ip_of(entry->ifa_netmask);
    bool is_v4 = entry->ifa_addr->sa_family == AF_INET;
    unsigned bits = is_v4 ? TERN_IPV4_PREFIX_BITS : 0;
    for (size_t i = bits / 32; i < TERN_COUNT(mask.s6_addr32); i++)
        bits += (unsigned)__builtin_popcount(mask.s6_addr32[i]);
    return bits;
}

static bool is_live_ip(const struct ifaddrs *entry)
{
    return entry->ifa_addr && entry->ifa_netmask && entry->ifa_flags & IFF_UP &&
           (entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6);
}

static tern_udp_local_t describe(const struct ifaddrs *entry, int fd, hwloc_topology_t topology)
{
    tern_udp_local_t local = {
        .address = {.ip = ip_of(entry->ifa_addr),
                    .prefix_bits = (uint8_t)prefix_bits_of(entry),
                    .is_far = !is_near(topology, entry->ifa_name)},
        .is_loopback = entry->ifa_flags & IFF_LOOPBACK,
    };
    struct ifreq request = {0};
    snprintf(local.name, sizeof local.name, "%s", entry->ifa_name);
    memcpy(request.ifr_name, local.name, sizeof local.name);
    if (!ioctl(fd, SIOCGIFMTU, &request))
        local.address.mtu = (uint16_t)tern_min((size_t)request.ifr_mtu, UINT16_MAX);
    if (!ioctl(fd, SIOCGIFINDEX, &request))
        local.index = (uint32_t)request.ifr_ifindex;
    return local;
}

static bool list_addresses(tern_udp_interfaces_t *interfaces, int fd, hwloc_topology_t topology)
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries))
        return false;
    size_t count = 0;
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
        count += is_live_ip(entry);
    interfaces->locals = calloc(count + 1, sizeof *interfaces->locals);
    for (const struct ifaddrs *entry = entries; entry && interfaces->locals;
         entry = entry->ifa_next)
        if (is_live_ip(entry))
            interfaces->locals[interfaces->count++] = describe(entry, fd, topology);
    freeifaddrs(entries);
    return interfaces->locals != NULL;
}

static void rule_out_interface(tern_udp_interfaces_t *interfaces, uint32_t index)
{
    for (size_t i = 0; i < interfaces->count; i++)
        if (interfaces->locals[i].index == index)
            interfaces->locals[i].is_usable = false;
}

/* Applies one name or subnet. False if it is a malformed subnet. */
static bool apply_entry(tern_udp_interfaces_t *interfaces, const char *entry, bool includes)
{
    struct in6_addr subnet;
    unsigned bits = 0;
    bool is_subnet = tern_ip_parse_subnet(entry, &subnet, &bits);
    if (!is_subnet && (strchr(entry, '/') || !entry[strspn(entry, "0123456789.")]))
        return false;
    for (size_t i = 0; i < interfaces->count; i++) {
        tern_udp_local_t *local = &interfaces->locals[i];
        if (is_subnet ? !tern_ip_share_prefix(&local->address.ip, &subnet, bits)
                      : strcmp(entry, local->name) != 0)
            continue;
        if (includes)
            local->is_usable = interfaces->include_matched = true;
        else
            rule_out_interface(interfaces, local->index);
    }
    return true;
}

static bool apply_lists(tern_udp_interfaces_t *interfaces, const tern_value_t *settings,
                        tern_reason_t *why)
{
    static const char SEPARATORS[] = ", \t";
    const char *include = settings[TERN_UDP_IF_INCLUDE].text;
    bool includes = include && include[strspn(include, SEPARATORS)];
    tern_udp_param_t param = includes ? TERN_UDP_IF_INCLUDE : TERN_UDP_IF_EXCLUDE;
    interfaces->include_matched = !includes;
    for (size_t i = 0; i < interfaces->count; i++)
        interfaces->locals[i].is_usable = !includes;

    const char *rest = settings[param].text ? settings[param].text : "";
    while (*(rest += strspn(rest, SEPARATORS))) {
        char entry[128];
        size_t length = strcspn(rest, SEPARATORS);
        snprintf(entry, sizeof entry, "%.*s", (int)length, rest);
        rest += length;
        if (!apply_entry(interfaces, entry, includes)) {
            const tern_param_t *row = &tern_udp_params.rows[param];
            tern_reason_add(why,
                            "'%s' in btl_udp_%s (or %s) is neither an interface name nor a subnet "
                            "such as 192.168.0.0/16",
                            entry, row->name, row->inherits);
            return false;
        }
    }
    return true;
}

/* A link-local address has to be tried on every link, so it serves only where there is no other. */
static bool is_superfluous(const tern_udp_interfaces_t *interfaces, const tern_udp_local_t *local)
{
    if (!IN6_IS_ADDR_LINKLOCAL(&local->address.ip))
        return false;
    for (size_t i = 0; i < interfaces->count; i++) {
        const tern_udp_local_t *other = &interfaces->locals[i];
        if (other->index == local->index && other->is_usable &&
            !IN6_IS_ADDR_LINKLOCAL(&other->address.ip))
            return true;
    }
    return false;
}

static uint64_t drawback(const tern_udp_local_t *local)
{
    const struct in6_addr *ip = &local->address.ip;
    unsigned flaws = !local->is_usable << 3 | IN6_IS_ADDR_LINKLOCAL(ip) << 2 |
                     local->address.is_far << 1 | !tern_ip_is_v4(ip);
    return (uint64_t)flaws << 32 | local->index;
}

static int compare_locals(const void *a, const void *b)
{
    return (drawback(a) > drawback(b)) - (drawback(a) < drawback(b));
}

bool tern_udp_interfaces_find(tern_udp_interfaces_t *interfaces, int fd,
                              const tern_value_t *settings, struct hwloc_topology *topology,
                              tern_reason_t *why)
{
    *interfaces = (tern_udp_interfaces_t){0};
    if (!list_addresses(interfaces, fd, topology)) {
        tern_reason_add(why, "cannot list the network interfaces: %s", strerror(errno));
        return false;
    }
    if (!apply_lists(interfaces, settings, why))
        return false;
    for (size_t i = 0; i < interfaces->count; i++) {
        tern_udp_local_t *local = &interfaces->locals[i];
        local->is_usable &= !local->is_loopback && !is_superfluous(interfaces, local);
        interfaces->usable_count += local->is_usable;
    }
    qsort(interfaces->locals, interfaces->count, sizeof *interfaces->locals, compare_locals);
    return true;
}

void tern_udp_interfaces_free(tern_udp_interfaces_t *interfaces)
{
    free(interfaces->locals);
}

const tern_udp_local_t *tern_udp_interfaces_lookup(const tern_udp_interfaces_t *interfaces,
                                                   const struct in6_addr *ip)
{
    for (size_t i = 0; i < interfaces->count; i++)
        if (tern_ip_equal(&interfaces->locals[i].address.ip, ip))
            return &interfaces->locals[i];
    return NULL;
}

/* Leaves `line` empty if the file cannot be read. */
static void read_line(const char *path, char *line, int capacity)
{
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, capacity, file))
        *line = '\0';
    if (file)
        fclose(file);
}

void tern_udp_interfaces_measure(tern_udp_interfaces_t *interfaces)
{
    for (size_t i = 0; !interfaces->is_measured && i < interfaces->usable_count; i++) {
        char path[64];
        char line[32];
        /* A bridge makes its speed up, and often leads nowhere. */
        snprintf(path, sizeof path, "/sys/class/net/%s/bridge", interfaces->locals[i].name);
        if (!access(path, F_OK))
            continue;
        snprintf(path, sizeof path, "/sys/class/net/%s/speed", interfaces->locals[i].name);
        read_line(path, line, sizeof line);
        long megabits = strtol(line, NULL, 10);
        interfaces->locals[i].megabits = megabits > 0 ? (uint32_t)megabits : 0;
    }
    interfaces->is_measured = true;
}

uint64_t tern_udp_network_stack(const char *host_name)
{
    char boot[64];
    struct stat network = {0};
    read_line("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    stat("/proc/thread-self/ns/net", &network);

    char identity[256];
    snprintf(identity, sizeof identity, "%s %ju %s", boot, (uintmax_t)network.st_ino, host_name);
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (const char *at = identity; *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    return hash;
}
