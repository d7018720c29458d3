#!/bin/bash
# tern-btltest's figures, and its answers to bad arguments and settings.
# shellcheck source=test/conformance/common.sh
source "$TERN_SOURCE/test/conformance/common.sh"

export OMPI_MCA_odls_base_sigkill_timeout=0

echo "# The counts are those that were asked for"
passes 3 btl_shm_chunk_size=4k --count 10 send:10K:3
counted 1 '^send:10K:3 +60 +0 +180 '
printed "PASSED: 60 operations completed once each, 0 declined; $((180 * 10240)) bytes checked"

succeeds "$btltest" --help
printed "Usage:"

# rejects MESSAGE ARGUMENT...
rejects() {
    fails "$btltest" "${@:2}"
    printed "$1"
}
rejects "the kinds are send," sned:8
rejects "write KIND:SIZE:SEGMENTS" send:9-8
rejects "write KIND:SIZE:SEGMENTS" send:8:1:1
rejects "at most 16G" send:99999999999999999999
rejects "from 1 to 65536 segments" send:8:0
rejects "only sends can be empty" read:0-8
rejects "an atomic's size is 8" add:4
rejects "--depth takes a number from 1 to 4096, not '-1'" --depth -1
rejects "--traffic takes all, pairs or incast" --traffic ring
rejects "--count needs a value" --count
rejects "unknown option '--fast'" --fast

echo "# Without a launcher"
rejects "mpirun -n 2 tern-btltest"

# refuses MESSAGE RANKS [NAME=VALUE]... [ARGUMENT]...
refuses() {
    fails start_btltest "${@:2}"
    printed "$1"
}
refuses "start at least 2 ranks" 1
refuses "names 'tcp', which is no transport of Tern's" 2 btl=tcp,self
refuses "btl_shm_rings is 'many', but must be a whole number" 2 btl_shm_rings=many
refuses "btl_shm_rings is 65, but its range is 0 to 64" 2 btl_shm_rings=65
refuses "shm does not offer 'read'" 2 btl_shm_kernel_copy=0 read
