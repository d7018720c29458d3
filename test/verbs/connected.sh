#!/bin/bash
# MPI over connections, with long messages moved by reads and by writes.
# shellcheck source=test/verbs/common.sh
source "$TERN_SOURCE/test/verbs/common.sh"

export OMPI_MCA_btl_verbs_mode=connected
run_sample_of_suite
holds "$(total reads) > 0 && $(total connections) == 2 && $(total datagrams) < $(total receives) / 20"

# Soft-RoCE's largest message is 8 MiB.
on_device job -n 2 "$scenario" transfer $(((8 << 20) + 1))
holds "$(total reads) == 2 && $(total writes) == 0"
on_device job -n 2 --mca btl_verbs_use_read 0 "$scenario" transfer $(((8 << 20) + 1))
holds "$(total reads) == 0 && $(total writes) == 2 && $(total staged_segments) == 0"
