#!/bin/bash
# Floods of several sizes, and the shared memory of 128 ranks.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

need_plain_memory
cases 2 footprint/floods_of_longer_messages

MPIEXEC_TIMEOUT=$((3 * MPIEXEC_TIMEOUT))
cases 128 footprint/shared_memory_grows_with_ranks_not_pairs
counted 128 "rank [0-9]+: $transport carried"
