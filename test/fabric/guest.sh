#!/bin/bash
# fabric on verbs;ofi_rxm, the one provider here that pins memory, in the Soft-RoCE guest.
# shellcheck source=test/conformance/common.sh
source "$TERN_SOURCE/test/conformance/common.sh"
# shellcheck source=test/verbs/guest.sh
source "$TERN_SOURCE/test/verbs/guest.sh"
# shellcheck source=test/fabric/common.sh
source "$TERN_SOURCE/test/fabric/common.sh"

echo "# Soft-RoCE's completion queues are too small for rxm's default"
fails start_btltest 2 btl_fabric_provider_exclude=ofi_rxd --count 1
printed "set FI_UNIVERSE_SIZE"
export FI_UNIVERSE_SIZE=16

echo "# The hardware provider is found without being named, and the device carries the traffic"
packets=$(device_counter rcvd_pkts)
passes 2 --count 100 --remap
counted 2 " provider=verbs;ofi_rxm "
printed ", 0 declined"
bytes=$(sed -En 's/^PASSED.* ([0-9]+) bytes checked.*/\1/p' <<<"$output")
(($(device_counter rcvd_pkts) - packets >= bytes / 4096)) || fail "rxe0 saw too few packets"

cases 2 --max-size 65536 modes/standard truncation/contiguous traffic
some reads

scenario=$TERN_BUILD/test/verbs/scenario
[[ -x $scenario ]] || exit 0

echo "# Open MPI's hooks still see memory go, and no cache hands out stale pages"
job -n 2 "$scenario" memory
counted 0 "no registration is cached"
some cache_hits
none rma_failures

echo "# By default verbs drives this device, and libfabric stays unloaded"
OMPI_MCA_btl=^shm,ofi,openib,uct transport=verbs job --mca pml_tern_verbose 2 -n 2 "$scenario" transfer 1
printed "fabric is not used: the verbs transport drives"
