#!/bin/bash
# Wildcards, communicators, collectives and MPI-IO, on a number of ranks that is no power of two.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

cases 5 --max-size 1048576 communicators traffic collectives io \
    matching/any_source_hears_everyone_in_order matching/any_tag_ignores_collectives \
    matching/any_tag_ignores_waiting_collectives

cases 2 spawn
counted 4 "rank [0-9]+: $transport carried"
