#!/bin/bash
# One job uses shm on each host and udp between them, on a clean and on a lossy network.
# shellcheck source=test/udp/hosts.sh
source "$TERN_SOURCE/test/udp/hosts.sh"

add_hosts a b c
add_network eth0 10.1.0./24
place 2

exchange
counted 6 'rank [0-9]+: shm carried'
counted 6 'rank [0-9]+: udp carried'
(($(total malformed) + $(total strays) + $(total undeliverable_messages) == 0)) ||
    fail "datagrams went astray on a clean network"

# Told to use only udp, neighbours stay on loopback.
exchange --mca btl udp,self
counted 6 'udp reaches .* at 127\.0\.0\.1,'
counted 24 'udp reaches .* at 10\.1\.0\.[1-3], with datagrams of 1472 bytes'

# A slow NIC fills its ranks' send buffers, which must cost no datagram.
if on a tc qdisc add dev eth0 root tbf rate 200mbit burst 100k limit 10m; then
    traffic=("$suite" --max-size 262144 traffic)
    job -n 2 env OMPI_MCA_btl_udp_socket_buffer=65536 "${traffic[@]}" : -n 4 "${traffic[@]}"
    output=$(grep 'rank [01]: udp lane' <<<"$output")
    (($(total retransmissions) * 100 < $(total packets_sent))) || fail "a full buffer caused loss"
    on a tc qdisc delete dev eth0 root
fi

lose 10 eth0
cases 6 --max-size 262144 traffic collectives communicators
sent=$(total packets_sent)
resent=$(total retransmissions)
((resent * 100 > sent * 3 && resent * 100 < sent * 15)) ||
    fail "$resent retransmissions in $sent packets do not fit a loss of 10%"

place 1
lose 30 eth0
job "$scenario" unattended
