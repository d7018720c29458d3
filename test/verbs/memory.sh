#!/bin/bash
# The registration cache as the application's memory changes, and small locked-memory limits.
# shellcheck source=test/verbs/common.sh
source "$TERN_SOURCE/test/verbs/common.sh"

job -n 2 --mca memory_base_verbose 100 "$scenario" memory
printed "component patcher open"
holds "$(total cache_hits 0) > 0 && $(total cache_hits 1) > 0 && $(total reads) == 15"

# Without the hooks nothing may be cached.
job -n 2 --mca memory ^patcher "$scenario" memory
printed "no registration is cached"
holds "$(total cache_hits) == 0 && $(total reads) == 15"

# limited KIB: the start of a command line. Root is exempt from the limit unless it gives that up.
limited() {
    limit=(prlimit --memlock=$(($1 * 1024)) setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock)
}

sizes=(100000 100000 300000 300000)
limited 64
job -n 1 "${limit[@]}" "$scenario" transfer "${sizes[@]}" : -n 1 "$scenario" transfer "${sizes[@]}"
counted 1 "rank 0: verbs .* locked-memory limit is 64 KiB; .*ulimit -l"
holds "$(total staged_segments 0) > 0 && $(total registrations 0) == 0"

job -n 2 "${limit[@]}" "$scenario" transfer "${sizes[@]}"
counted 2 "locked-memory limit is 64 KiB"

# Together these are over the limit, but each fits.
limited 8192
job -n 2 "${limit[@]}" "$scenario" transfer 1000000 1000000 4000000
counted 0 "locked-memory limit"
holds "$(total reads) == 3"
