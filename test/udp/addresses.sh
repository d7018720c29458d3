#!/bin/bash
# With no settings udp finds a path in either IP family, and the interface lists steer it.
# shellcheck source=test/udp/hosts.sh
source "$TERN_SOURCE/test/udp/hosts.sh"

[[ -e /proc/net/if_inet6 ]] || skip "this kernel has no IPv6"
add_hosts a b
place 1

add_network bare
exchange
reaches b fe80:

add_network six fd00:6::/64
exchange
reaches b fd00:6::2

add_network dual 10.1.0./24 fd00:1::/64
add_network four 10.2.0./24
exchange
reaches b 10.1.0.2

unset OMPI_MCA_btl_udp_if_exclude
exchange --mca btl_udp_if_include four
reaches b 10.2.0.2
exchange --mca btl_udp_if_include fd00:1::/64,absent0
reaches b fd00:1::2
exchange --mca btl_udp_if_exclude control,10.0.0.0/14
reaches b fd00:6::2

# Scripts written for btl_tcp keep their network, whether or not that component is loaded.
exchange --mca btl_tcp_if_include 10.2.0.0/24
reaches b 10.2.0.2
OMPI_MCA_btl=^openib exchange --mca btl_tcp_if_exclude lo,control,dual
reaches b 10.2.0.2
exchange --mca btl_tcp_if_include four --mca btl_udp_if_include six
reaches b fd00:6::2

# A firewall that passes only the given ports, and only marked datagrams.
for host in a b; do
    filter $host 'udp dport 7000-7001 ip dscp 46 accept; udp dport 7000-7001 ip6 dscp 46 accept
        meta l4proto udp drop'
done
for device in four six; do
    exchange --mca btl_udp_if_include $device --mca btl_udp_dscp 46 \
        --mca btl_udp_port_min 7000 --mca btl_udp_port_range 2
done
