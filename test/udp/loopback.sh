#!/bin/bash
# Part of the MPI suite over udp on one host, clean and with injected faults. Needs no privileges.
TERN_TEST_ARGS='--mca btl udp,self'
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

scenario=$TERN_BUILD/test/udp/scenario

cases 2 --max-size 1048576 modes datatypes cancel traffic
counted 0 'fault injection'

fails launch -n 2 "$scenario" bereaved
printed "has died, says the launcher"

fails launch -n 1 --mca btl_udp_dscp 64 "$scenario" brief
printed "btl_udp_dscp is 64, but its range is 0 to 63"

export OMPI_MCA_btl_udp_mtu=1500 OMPI_MCA_btl_udp_fault_drop=0.1
export OMPI_MCA_btl_udp_fault_duplicate=0.05 OMPI_MCA_btl_udp_fault_reorder=0.05
cases 2 --max-size 262144 modes matching probe truncation completion cancel freeing
counted 1 'rank 0: udp fault injection is on: drop 0.1, duplicate 0.05, reorder 0.05, seed 1'
cases 3 --threads --max-size 65536 threads communicators
job -n 2 "$scenario" unattended
