#!/bin/bash
# 32 senders share a slow link to one receiver evenly. TERN_TEST_SECONDS sets for how long.
# shellcheck source=test/udp/hosts.sh
source "$TERN_SOURCE/test/udp/hosts.sh"

need_program tc iproute2
megabits=200
add_hosts sink a b c d
add_network eth0 10.1.0./24
frame_by_frame eth0
tc qdisc add dev sink-eth0 root tbf rate ${megabits}mbit burst 16k limit 256k ||
    skip "this kernel has no token bucket filter"

extra_arguments=(--host "sink:1,a:8,b:8,c:8,d:8")
OMPI_MCA_pml_tern_verbose=1 job "$scenario" incast "${TERN_TEST_SECONDS:-3}"
tc -s qdisc show dev sink-eth0
sent=$(total packets_sent)
resent=$(total retransmissions)
echo "$resent retransmissions in $sent packets"

((resent > 0)) || skip "the senders were too slow to fill the link"
((resent * 4 < sent)) || fail "the senders drown the link"
awk -F'[ =]' '/^senders=32 / { fair = $4 >= 0.9 } END { exit !fair }' <<<"$output" ||
    fail "the shares are uneven"
