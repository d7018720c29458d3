#!/bin/bash
# Messages of 2 GiB + 100 and 4 GiB + 1 bytes.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

free_mib=$(awk '/^MemAvailable:/ { print int($2 / 1024) }' /proc/meminfo)
# A container may be allowed less than the machine has.
for limit_file in /sys/fs/cgroup/{memory.max,memory/memory.limit_in_bytes}; do
    limit=$(grep -sx '[0-9]*' "$limit_file") || continue
    free_mib=$((limit >> 20 < free_mib ? limit >> 20 : free_mib))
done
((free_mib >= 10240)) || skip "needs 10240 MiB of free memory, and there are $free_mib"

# Virtual machines can be very slow to hand out this much fresh memory.
MPIEXEC_TIMEOUT=$((3 * MPIEXEC_TIMEOUT))
cases 2 huge
