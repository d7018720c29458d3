#!/bin/bash
# The nearest NIC is preferred, and a job outlives its link and a stopped rank.
# shellcheck source=test/udp/hosts.sh
source "$TERN_SOURCE/test/udp/hosts.sh"

add_hosts a b
add_network eth0 10.1.0./24
add_network eth1 10.2.0./24
place 1

# machine CPU: hwloc's XML for two packages, with eth1 beside that CPU and eth0 beside the next.
machine() {
    sets() {
        printf 'cpuset="0x%x" complete_cpuset="0x%x" nodeset="0x1" complete_nodeset="0x1"' "$1" "$1"
    }
    echo "<topology version=\"2.0\"><object type=\"Machine\" os_index=\"0\" $(sets $((3 << $1)))>"
    echo "<object type=\"NUMANode\" os_index=\"0\" $(sets $((3 << $1)))/>"
    for i in 0 1; do
        echo "<object type=\"Package\" os_index=\"$i\" $(sets $((1 << $1 + i)))>"
        echo "<object type=\"PU\" os_index=\"$(($1 + i))\" $(sets $((1 << $1 + i)))/>"
        echo "<object type=\"OSDev\" name=\"eth$((1 - i))\" osdev_type=\"2\"/></object>"
    done
    echo "</object></topology>"
}

cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
((cpu < 30)) || skip "this test needs one of the first 30 CPUs"
machine "$cpu" >machine.xml
touch stop
job --mca hwloc_base_topo_file "$PWD/machine.xml" taskset -c "$cpu" "$scenario" exchange
reaches a 10.2.0.1
reaches b 10.2.0.2

start_exchange --mca btl_udp_connect_timeout 1
grep -q 'at 10.1.0.2' exchange.log || fail "the job did not begin on eth0"

# The cable is pulled at the switch.
ip link set a-eth0 nomaster
await_rounds
grep -q 'at 10.2.0.2' exchange.log || fail "the job did not move to eth1"

# The other link fails in one direction only.
ip link set a-eth0 master eth0
filter a 'iifname eth1 drop'
await_rounds

ip link set b-eth0 nomaster
filter a 'accept'
ip -n b link set eth0 down
await_rounds

# Longer than the first contact may take.
kill -STOP "$(<pid.1)"
sleep 1.5
kill -CONT "$(<pid.1)"
await_rounds
end_exchange || fail "the job failed"

# A second NIC on the same subnet, which the routing table does not use. Each NIC answers ARP for
# its own address only, as is usual on such hosts.
add_network eth2 10.3.0./24
plug a eth3 eth2 10.3.0.3/24
on a sh -c 'echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore'
on a sh -c 'echo 0 | tee /proc/sys/net/ipv4/conf/*/rp_filter'
start_exchange --mca btl_udp_if_include 10.3.0.0/24
ip link set a-eth2 nomaster
await_rounds
end_exchange || fail "the job failed"
reaches a 10.3.0.3
