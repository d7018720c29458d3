#!/bin/bash
# A rank that runs out of memory gets an MPI error and says why.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

need_plain_memory

for name in tiny_unexpected_messages larger_unexpected_messages posted_receives; do
    status=0
    run launch -n 2 "$suite" "exhaustion/$name" || status=$?
    ((status == 42)) || fail "the job ended with status $status, not by the case's MPI_Abort"
    printed "MPI returned an error"
    printed "out of memory"
done
