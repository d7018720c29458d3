#!/bin/bash
# Which transport a job gets when it names none, and what it hears when the network breaks.
# shellcheck source=test/verbs/common.sh
source "$TERN_SOURCE/test/verbs/common.sh"

exchange=(-n 2 "$scenario" transfer 8 100000)
# Open MPI's own network components are slow to start under emulation.
others=ofi,openib,uct,tcp,fabric

OMPI_MCA_btl=^$others transport=shm job "${exchange[@]}"
holds "$(total peers) == 0"

export OMPI_MCA_btl=^shm,$others
job --mca btl_verbs_probe_timeout 60000 "${exchange[@]}"

# A port that is up, on a network that passes nothing.
transport=udp job --mca btl_verbs_fault_drop 1 --mca btl_verbs_probe_timeout 200 "${exchange[@]}"
printed "verbs gets no answer from host guest"

export OMPI_MCA_btl=verbs,self
fails launch --mca btl_verbs_ack_timeout 14 --mca btl_verbs_timeout 2 -n 2 \
    "$scenario" outlast ip link set roce0 down
grep -Eq 'verbs on host guest, port 1 of rxe0: rank [01] on host guest' <<<"$output" ||
    fail "expected a message that names the device and the peer"
printed "got an MPI error"
