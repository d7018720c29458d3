#!/bin/bash
# MPI_THREAD_MULTIPLE.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

# The single-threaded cases take other paths at this level.
cases 2 --threads --max-size 65536 threads modes probe completion cancel freeing traffic
cases 2 pml_tern_lanes=1 --threads threads
cases 3 pml_tern_lanes=3 --threads threads communicators

# Ranks at different levels.
any_level=(threads/shared_communicator threads/separate_communicators communicators traffic)
job -n 1 "$suite" --threads "${any_level[@]}" : -n 1 "$suite" "${any_level[@]}"
