#!/bin/bash
# With no btl setting, Tern picks shm between ranks on one host.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

# Open MPI then opens its own network BTLs too, which must find only loopback.
need_program ip iproute2
isolate --net
ip link set lo up

unset OMPI_MCA_btl
cases 3 --max-size 65536 traffic collectives windows
counted 3 'rank [0-9]+: shm carried'
counted 3 'rank [0-9]+: (shm|udp|tcp) carried'
