#!/bin/bash
# Waiting ranks sleep and wake.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

cases 2 idle
cases 2 --threads idle/blocking_calls_sleep idle/waits_sleep
