#!/bin/bash
# fabric on libfabric's shm provider.
# shellcheck source=test/fabric/one_host.sh
source "$TERN_SOURCE/test/fabric/one_host.sh"

export OMPI_MCA_btl_fabric_provider_include=shm
conforms 200
sample_of_suite
some reads
some writes
none rma_failures
