#!/bin/bash
# The udp transport keeps the contract, also on a bad network.
# shellcheck source=test/conformance/common.sh
source "$TERN_SOURCE/test/conformance/common.sh"
isolate --net
ip link set lo up

export OMPI_MCA_btl=udp
conforms 400
passes 3 btl_udp_fault_{drop,duplicate,reorder}=0.03 btl_udp_mtu=1500 --count 100
printed "udp fault injection is on"
