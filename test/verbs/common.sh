# shellcheck shell=bash
# Sourced by the verbs tests that run in the guest.
# shellcheck source=test/conformance/common.sh
source "$TERN_SOURCE/test/conformance/common.sh"
# shellcheck source=test/verbs/guest.sh
source "$TERN_SOURCE/test/verbs/guest.sh"

# shellcheck disable=SC2034 # Used by the scripts that source this one.
scenario=$TERN_BUILD/test/verbs/scenario transport=verbs
export OMPI_MCA_btl=verbs,self OMPI_MCA_btl_verbs_stats=1

# total COUNTER [RANK [LANE]]: its sum over the statistics in the last output.
total() {
    sed -En "s/.*rank ${2:-[0-9]+}: verbs lane ${3:-[0-9]+}:.* $1=([0-9]+).*/\1/p" <<<"$output" |
        awk '{ sum += $1 } END { print sum + 0 }'
}

# holds ARITHMETIC-CONDITION
holds() {
    (($1)) || fail "expected $1"
}

# on_device COMMAND...: the device itself must have received the sends that Tern counted, and
# packets for everything else.
on_device() {
    local receives packets
    receives=$(device_counter rdma_recvs) packets=$(device_counter rcvd_pkts)
    "$@"
    receives=$(($(device_counter rdma_recvs) - receives))
    packets=$(($(device_counter rcvd_pkts) - packets))
    echo "rxe0 counted $packets packets and $receives receives"
    holds "$(total receives) > 0 && $receives >= $(total receives)"
    holds "$packets >= $(total receives) + $(total reads) + $(total writes)"
}

# As much of the MPI suite as there is time for under emulation; whole_suite.sh has the rest.
run_sample_of_suite() {
    on_device cases 2 --max-size 65536 modes/{standard,synchronous,blocking_ping_pong} \
        datatypes/structs truncation/contiguous
}
