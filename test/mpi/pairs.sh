#!/bin/bash
# Point-to-point semantics, between two ranks and from a rank to itself.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

cases 2 modes matching probe datatypes truncation
cases 2 completion cancel freeing queues traffic
cases 2 absence
# Fairness takes a second sender.
cases 3 floods
