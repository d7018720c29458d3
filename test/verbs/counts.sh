#!/bin/bash
# What one message costs in a ping-pong, both ends together. Prints the table in docs/verbs.md.
# shellcheck source=test/verbs/common.sh
source "$TERN_SOURCE/test/verbs/common.sh"

# Two for each of the scenario's round trips.
messages=128
# Open MPI has the first communicator numbers, and with them the first lanes.
first_lane=3

# measure MODE SIZE...: sets `lanes` by size, and prints a row for each.
measure() {
    local mode=$1 size lane=$first_lane
    shift
    job -n 2 --mca btl_verbs_mode "$mode" --mca pml_tern_lanes $((first_lane + $#)) \
        --mca btl_verbs_shared_receives 64 --mca btl_verbs_datagram_receives 64 \
        "$scenario" ping-pong "$@" >job.log
    printf '%-10s %8s %9s %9s %11s %13s %6s\n' "$mode" bytes requests doorbells completions \
        registrations copies
    for size; do
        lanes[$size]=$((lane++))
        # Setting up a connection takes a few datagrams, each with a doorbell.
        setup=0
        [[ $mode == datagram ]] || setup=$(count "$size" datagrams)
        awk -v messages=$messages -v size="$size" 'BEGIN {
            printf "%19s %9.2f %9.2f %11.2f %13.2f %6.2f\n", size, ARGV[1] / messages,
                ARGV[2] / messages, ARGV[3] / messages, ARGV[4] / messages,
                ARGV[5] / messages / size }' \
            $(($(count "$size" work_requests) - setup)) $(($(count "$size" doorbells) - setup)) \
            "$(count "$size" completions)" "$(count "$size" registrations)" \
            $(($(count "$size" copied_bytes) + $(count "$size" received_bytes)))
    done
}

# count SIZE COUNTER
count() {
    total "$2" '' "${lanes[$1]}"
}

# costs SIZE REQUESTS COMPLETIONS REGISTRATIONS: the most for each message, for each eight messages
# and for the whole run. The margin is for flow-control credit.
costs() {
    local requests=$(($(count "$1" work_requests) - $(count "$1" datagrams)))
    holds "$requests >= $2 * $messages && $requests <= $2 * $messages + $messages / 4"
    holds "$(count "$1" completions) <= $3 * $messages / 8"
    holds "$(count "$1" registrations) == $4"
    holds "$(count "$1" receive_doorbells) <= $(count "$1" receives) / 16"
}

declare -A lanes
measure connected 8 1024 8192 16384 65536 65536s
costs 8 1 1 0
costs 1024 1 1 0
costs 8192 1 2 0
costs 16384 1 3 0
costs 65536 3 10 4
costs 65536s 7 10 2
holds "$(count 65536 copied_bytes) < 200 * $messages"

measure datagram 8 1024 8192 65536
holds "$(count 8192 doorbells) < $(count 8192 work_requests)"
