#!/bin/bash
# fabric on the udp;ofi_rxd provider.
# shellcheck source=test/fabric/one_host.sh
source "$TERN_SOURCE/test/fabric/one_host.sh"

export OMPI_MCA_btl_fabric_provider_include='udp;ofi_rxd'
conforms 30
OMPI_MCA_btl_fabric_rma_min=1 sample_of_suite
some writes
none reads
none rma_failures
