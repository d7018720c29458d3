#!/bin/bash
# Which provider fabric takes, and what it says when there is none.
# shellcheck source=test/fabric/one_host.sh
source "$TERN_SOURCE/test/fabric/one_host.sh"

ring=$TERN_BUILD/examples/ring

if ! compgen -G '/sys/class/infiniband/*' && ! compgen -G '/dev/cxi*'; then
    echo "# Without hardware, a default job neither loads libfabric nor mentions it"
    OMPI_MCA_btl=^ofi,openib,uct transport=shm \
        job -n 2 env LD_DEBUG=files LD_DEBUG_OUTPUT=loaded "$ring"
    counted 0 fabric
    grep -q 'init: .*tern_btl_fabric.so' loaded.* || fail "the fabric transport was not even asked"
    ! grep 'init: .*/libfabric\.so' loaded.* || fail "libfabric was loaded"

    fails launch -n 2 "$ring"
    printed "this host has no hardware for libfabric"
    printed "btl_fabric_provider_include tcp"
fi

echo "# The first included provider that exists and is not excluded"
passes 2 btl_fabric_provider_include=nosuch,udp,shm,tcp btl_fabric_provider_exclude=ofi_rxd --count 1
counted 2 " provider=shm "

export OMPI_MCA_btl_fabric_provider_include=tcp
fails start_btltest 2 btl_fabric_domain=eth9
printed "no reliable endpoint for btl_fabric_provider_include 'tcp'"
printed "btl_fabric_domain 'eth9'"

fails launch -n 1 "$ring" : -n 1 env OMPI_MCA_btl_fabric_packet_size=2048 "$ring"
printed "its btl_fabric_packet_size is 2048"
fails launch -n 1 "$ring" : -n 1 env OMPI_MCA_btl_fabric_provider_include=udp "$ring"
printed "it uses provider udp;ofi_rxd"
