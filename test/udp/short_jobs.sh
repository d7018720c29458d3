#!/bin/bash
# Short jobs all end, whichever of their last datagrams are lost. TERN_TEST_JOBS sets how many.
# shellcheck source=test/udp/hosts.sh
source "$TERN_SOURCE/test/udp/hosts.sh"

add_hosts a b c
add_network eth0 10.1.0./24
lose 25 eth0
place 1

jobs=${TERN_TEST_JOBS:-8}
for ((i = 0; i < jobs; i++)); do
    OMPI_MCA_pml_tern_verbose=1 job "$scenario" brief
    counted 0 'udp on host'
done
echo "$jobs jobs ended"
