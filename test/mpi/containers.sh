#!/bin/bash
# Ranks that may not touch each other's memory, or that live in namespaces of their own.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

subjects=(--max-size 1048576 modes/blocking_ping_pong absence)

cases 2 --deny-kernel-copy "${subjects[@]}"
ran_quietly 2
# The kernel starts to refuse copies that it has allowed so far.
cases 2 absence confinement "${subjects[@]}"
ran_quietly 2

own_users=(unshare --map-current-user)
own_pids=("${own_users[@]}" --pid --kill-child --mount-proc)
"${own_pids[@]}" true || skip "this user cannot create user and PID namespaces"

job -n 1 "$suite" "${subjects[@]}" : -n 1 "${own_users[@]}" "$suite" "${subjects[@]}"
ran_quietly 2

# Both ranks are process 1, with like addresses: a copy from "the peer" would find its own memory.
job -n 2 "${own_pids[@]}" setarch --addr-no-randomize "$suite" "${subjects[@]}"
ran_quietly 2
