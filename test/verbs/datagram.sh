#!/bin/bash
# MPI over datagrams alone, and with connections for only some peers.
# shellcheck source=test/verbs/common.sh
source "$TERN_SOURCE/test/verbs/common.sh"

OMPI_MCA_btl_verbs_mode=datagram run_sample_of_suite
holds "$(total datagrams) == $(total work_requests) && $(total registrations) == 0"

on_device cases 4 btl_verbs_max_connections=1 btl_verbs_fault_drop=0.1 btl_verbs_connect_after=4 \
    crowd/all_talk_to_all_with_pauses
holds "$(total connections) >= 2 && $(total connections) <= 4 && $(total peers) == 12"
holds "$(total retransmissions) > 0 && $(total address_handles) == 4"
