#!/bin/bash
# A flooded receiver stays small, and shrinks afterwards.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

need_plain_memory
cases 2 footprint/flood_of_empty_messages
