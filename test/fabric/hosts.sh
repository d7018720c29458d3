#!/bin/bash
# fabric between hosts: its place among the transports, and peers that do not answer.
# shellcheck source=test/udp/hosts.sh
source "$TERN_SOURCE/test/udp/hosts.sh"
# shellcheck source=test/fabric/common.sh
source "$TERN_SOURCE/test/fabric/common.sh"

add_hosts a b
add_network eth0 10.1.0./24
unset OMPI_MCA_btl_udp_stats
export OMPI_MCA_btl=^ofi,openib,uct,verbs
export OMPI_MCA_btl_fabric_provider_include=tcp OMPI_MCA_btl_fabric_domain=eth0

echo "# shm within a host, then fabric before udp"
place 2
exchange
counted 4 "shm carried"
counted 0 "udp carried"

place 1
echo "# Transfers finish while one side is outside MPI"
job "$scenario" unattended

echo "# Loading libfabric takes no signal from the application, and a paused peer is not dead"
start_exchange --mca btl fabric,self --mca btl_fabric_connect_timeout 1
caught=$(sed -n 's/^SigCgt:\s*/0x/p' "/proc/$(<pid.1)/status")
((!(caught >> ($(kill -l TERM) - 1) & 1))) || fail "something catches SIGTERM"
kill -STOP "$(<pid.1)"
sleep 1.3
kill -CONT "$(<pid.1)"
await_rounds
end_exchange || fail "the job did not outlive the pause"

echo "# A provider that cannot leave its host leaves other hosts to udp"
transport=udp exchange --mca btl_fabric_provider_include shm --mca btl_fabric_domain shm

echo "# So does one whose packets vanish, unless the user named it"
filter b "iifname eth0 meta l4proto tcp drop"
export OMPI_MCA_btl_fabric_connect_timeout=1
transport=udp exchange
printed "does not answer over libfabric's provider tcp"
fails launch --mca btl fabric,self "$scenario" exchange
grep -Eq "fabric: rank [01] on host [ab] \(provider tcp.*10.1.0.[12].*\) has not answered for 1 s" \
    <<<"$output" || fail "the silent peer was not named"
