#!/bin/bash
# More ranks than a receiver has fast rings, and receivers that stall.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

cases 24 crowd
counted 24 "rank [0-9]+: $transport carried"

# Fewer senders have longer backlogs.
cases 3 crowd/stalled_receiver_holds_up_nobody_else crowd/stalled_transfers_hold_up_nobody_else
