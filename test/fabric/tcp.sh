#!/bin/bash
# fabric on the tcp provider, and the paths that no provider takes by default.
# shellcheck source=test/fabric/one_host.sh
source "$TERN_SOURCE/test/fabric/one_host.sh"

export OMPI_MCA_btl_fabric_provider_include=tcp
conforms 100
sample_of_suite
some reads
some packets_injected
none rma_failures

echo "# Plain receives, and every limit at its lowest"
passes 3 btl_fabric_{multi_receive=0,packet_size=1024,depth=1,receive_size=1,rma_max=4096} --count 40
printed ", 0 declined"

echo "# Packets above rxm's eager limit are overtaken, and land after their buffer is released"
FI_OFI_RXM_EAGER_LIMIT=16384 FI_OFI_RXM_SAR_LIMIT=16384 \
    passes 3 'btl_fabric_provider_include=tcp;ofi_rxm' btl_fabric_{rma=0,receive_size=1} --count 200
some packets_reordered
none writes
