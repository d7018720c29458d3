/* How much CPU time the process's control groups allow. */
#ifndef TERN_CPUS_H
#define TERN_CPUS_H

/* The tightest quota of the process's groups and their ancestors, in CPUs; infinity without one.
 * `membership` is /proc/self/cgroup and `mount` /sys/fs/cgroup. */
double tern_cpu_quota(const char *membership, const char *mount);

#endif
