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

lose 10 eth0
cases 6 --max-size 262144 traffic collectives communicators
sent=$(total packets_sent)
resent=$(total retransmissions)
((resent * 100 > sent * 3 && resent * 100 < sent * 15)) ||
    fail "$resent retransmissions in $sent packets do not fit a loss of 10%"

place 1
lose 30 eth0
job "$scenario" unattended
