# shellcheck shell=bash
# Sourced by the tests across hosts. The hosts are network namespaces inside namespaces of the
# test's own, so no packet can leave and nothing stays behind.

# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

need_program ip iproute2
need_program nft nftables
isolate --net --mount
mount -t tmpfs empty /run || skip "cannot mount a tmpfs on /run"
ip link set lo up
ip link add control type bridge || skip "this kernel has no bridges"

scenario=$TERN_BUILD/test/udp/scenario
transport=udp
hosts=()
declare -A number_of

# mpirun has a network of its own, which the faults leave alone.
ip address add 10.250.0.254/24 dev control
ip link set control up
export OMPI_MCA_oob_tcp_if_include=10.250.0.0/24 OMPI_MCA_btl_udp_if_exclude=control
export OMPI_MCA_btl=shm,udp,self OMPI_MCA_pml_tern_verbose=2 OMPI_MCA_btl_udp_stats=1
# Each host takes all the cores for its own.
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_rtc=^hwloc
# mpirun splits the agent's path at spaces and colons.
ln -s "$TERN_SOURCE/contrib/on-host" /run/on-host
export OMPI_MCA_plm_rsh_agent=/run/on-host OMPI_MCA_plm_rsh_no_tree_spawn=1

on() {
    ip netns exec "$@"
}

# plug HOST DEVICE NETWORK [ADDRESS/BITS]...: the switch's end of the link is HOST-DEVICE.
plug() {
    local host=$1 device=$2 network=$3 address
    if ! ip link show dev "$network" &>/dev/null; then
        ip link add "$network" up type bridge mcast_snooping 0
    fi
    ip link add "$host-$device" up master "$network" type veth peer name "$device" netns "$host"
    for address in "${@:4}"; do
        ip -n "$host" address add "$address" dev "$device"
    done
    ip -n "$host" link set dev "$device" up
}

# add_hosts NAME...: hosts are numbered from 1.
add_hosts() {
    local host
    for host; do
        hosts+=("$host")
        number_of[$host]=${#hosts[@]}
        ip netns add "$host"
        ip -n "$host" link set lo up
        # An IPv6 address is then usable at once.
        on "$host" sh -c 'echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad' || true
        plug "$host" control control "10.250.0.${number_of[$host]}/24"
    done
}

# add_network DEVICE [PREFIX/BITS]...: joins every host. Its number completes each prefix.
add_network() {
    local host prefix addresses
    for host in "${hosts[@]}"; do
        addresses=()
        for prefix in "${@:2}"; do
            addresses+=("${prefix%/*}${number_of[$host]}/${prefix#*/}")
        done
        plug "$host" "$1" "$1" "${addresses[@]}"
    done
}

# filter HOST RULE: applies to what arrives at the host, in place of any earlier rule.
filter() {
    on "$1" nft "flush ruleset
        table inet test { chain arriving { type filter hook input priority 0; $2; }; }"
}

# frame_by_frame DEVICE: a burst would otherwise cross a veth link, and be dropped, as one packet.
frame_by_frame() {
    local host
    for host in "${hosts[@]}"; do
        ip -n "$host" link set dev "$1" gso_max_segs 1
    done
}

# lose PERCENT DEVICE
lose() {
    local host
    frame_by_frame "$2"
    for host in "${hosts[@]}"; do
        filter "$host" "iifname $2 meta l4proto udp numgen random mod 100 < $1 drop"
    done
}

# place RANKS-PER-HOST: says where the following jobs run.
place() {
    local list
    printf -v list "%s:$1," "${hosts[@]}"
    extra_arguments=(--host "${list%,}")
}

# exchange [OPTION]...: one round of checked messages between all ranks.
exchange() {
    touch stop
    job "$@" "$scenario" exchange
}

# reaches HOST ADDRESS: in the last job, the rank that was the last to choose a path to the host
# chose this one.
reaches() {
    local chosen
    chosen=$(sed -n "s/.*udp reaches rank [0-9]* on host $1 at \([^,]*\),.*/\1/p" <<<"$output" | tail -n 1)
    [[ $chosen == "$2"* ]] || fail "host $1 was reached at '$chosen', not at $2"
}

# total NAME: the sum of a statistic over the last job's ranks.
total() {
    grep -o " $1=[0-9]*" <<<"$output" | awk -F= '{ sum += $2 } END { print sum + 0 }'
}

# Jobs that a test interferes with. They go on exchanging until `end_exchange`.

start_exchange() {
    rm -f stop running
    echo "+ in the background: exchange $*"
    # shellcheck disable=SC2016 # The inner shell expands these.
    launch "$@" sh -c 'echo $$ >"pid.$OMPI_COMM_WORLD_RANK" && exec "$@"' sh "$scenario" exchange \
        </dev/null &>exchange.log &
    exchange_pid=$!
    trap 'cat pid.* 2>/dev/null | xargs -r kill -KILL || true; wait; rm -rf "$scratch"' EXIT
    await_rounds
}

# await COMMAND...: ends the test if the job does first.
await() {
    until "$@"; do
        kill -0 "$exchange_pid" 2>/dev/null || fail "the job ended before '$*': $(<exchange.log)"
        sleep 0.02
    done
}

# The second round began after the call.
await_rounds() {
    for _ in 1 2; do
        rm -f running
        await test -e running
    done
}

# end_exchange: returns the job's status.
end_exchange() {
    local status=0
    touch stop
    wait "$exchange_pid" || status=$?
    rm pid.*
    output=$(<exchange.log)
    echo "$output"
    return $status
}
