#!/bin/bash
# Open MPI's components that post, restart and free requests inside completion callbacks.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

components=$(OMPI_MCA_osc="" "$(dirname "$MPIRUN")/ompi_info" --parsable)
[[ $components == *mca:coll:adapt:* ]] || skip "this Open MPI has no coll/adapt"
cases 5 coll_adapt_priority=100 --max-size 1048576 collectives

# Open MPI 5 no longer has this one.
if [[ $components == *mca:osc:pt2pt:* ]]; then
    cases 3 osc=pt2pt windows
fi
