#!/bin/bash
# The shm transport keeps the contract.
# shellcheck source=test/conformance/common.sh
source "$TERN_SOURCE/test/conformance/common.sh"

export OMPI_MCA_btl=shm
conforms 400
passes 4 btl_shm_rings=0 btl_shm_kernel_copy=false --count 100
counted 0 '^(read|write):'
