#!/bin/bash
# Paths that look right and lead nowhere, and paths that drop large datagrams.
# shellcheck disable=SC2119 # The jobs take no options.
# shellcheck source=test/udp/hosts.sh
source "$TERN_SOURCE/test/udp/hosts.sh"

add_hosts a b
place 1

# Bridges of each host's own, ahead of the real network: docker0 has one address on both hosts,
# and the others seem to be networks that the hosts share.
for host in a b; do
    plug $host docker0 "$host-docker" 172.17.0.1/16
    for i in {1..8}; do
        plug $host "virbr$i" "$host-virtual" "192.168.$i.${number_of[$host]}/24"
    done
    for i in {9..20}; do
        plug $host "virbr$i" "$host-virtual" "192.168.$i.1/24"
    done
done
add_network eth0 10.1.0./24
exchange
reaches a 10.1.0.1
reaches b 10.1.0.2

fails launch --mca btl_udp_if_include docker0,virbr1,virbr2 --mca btl_udp_connect_timeout 1 \
    "$scenario" brief
grep -Eq 'udp on host (a: rank 1 on host b|b: rank 0 on host a) did not answer within 1 s' <<<"$output" ||
    fail "the error does not name both hosts"
grep -Eq 'at 192\.168\.1\.[12], 192\.168\.2\.[12]\. .*btl_udp_if_include' <<<"$output" ||
    fail "the error does not name the addresses and the setting"

fails launch --mca btl_udp_if_include absent0 "$scenario" brief
printed "has no interface that matches btl_udp_if_include"
printed "udp has no route from host"

# Also when Tern is left to choose its transports, a bad setting is named.
OMPI_MCA_btl=^openib OMPI_MCA_pml_tern_verbose=0 fails launch --mca btl_udp_if_include 10.1.0.0/99 "$scenario" brief
printed "'10.1.0.0/99' in btl_udp_if_include"

export OMPI_MCA_btl_udp_if_include=eth0
frame_by_frame eth0

# The smaller of the two interfaces' MTUs counts.
ip -n b link set eth0 mtu 1400
exchange
counted 2 'with datagrams of 1372 bytes'
(($(total retransmissions) == 0)) || fail "datagrams were lost to the smaller MTU"

# A switch that drops what is too large for it, and tells nobody.
filter b 'iifname eth0 meta length > 1111 drop'
start_exchange
await grep -q 'the path to rank 1 drops datagrams of over 1083 bytes' exchange.log
filter b 'iifname eth0 meta length > 700 drop'
await grep -q 'the path to rank 1 drops datagrams of over 672 bytes' exchange.log
await_rounds
end_exchange || fail "the job failed"
