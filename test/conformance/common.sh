# shellcheck shell=bash
# Sourced by every transport's conformance test. OMPI_MCA_btl names the transport.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

btltest=$TERN_BUILD/opal/tools/tern-btltest

# start_btltest RANKS [NAME=VALUE]... [ARGUMENT]...: runs it with these MCA parameters.
start_btltest() {
    local options=(-n "$1")
    shift
    while [[ ${1-} == *=* ]]; do
        options+=(--mca "${1%%=*}" "${1#*=}")
        shift
    done
    timeout --kill-after=5 $((MPIEXEC_TIMEOUT + 10)) "$MPIRUN" "${options[@]}" "$btltest" "$@"
}

# passes RANKS [NAME=VALUE]... [ARGUMENT]...
passes() {
    succeeds start_btltest "$@"
    counted 1 "^${OMPI_MCA_btl%%,*}: [1-9][0-9]* endpoints$"
    counted 1 '^PASSED: [1-9][0-9]* operations'
}

# conforms COUNT [NAME=VALUE]...: the runs that every transport must pass, with about COUNT
# operations on each endpoint.
conforms() {
    local count=$1 parameters=("${@:2}")
    passes 3 "${parameters[@]}" --lanes 2 --count $((count / 4)) --remap
    printed "${OMPI_MCA_btl%%,*}: 24 endpoints"
    # One side never connects, and both sleep when they are idle.
    passes 2 "${parameters[@]}" --traffic pairs --sleep --count "$count"
    # Deep enough to fill the transport.
    passes 4 "${parameters[@]}" --traffic incast --depth 256 --count "$count" \
        send:0-64:1-512 reserve:0-128K:1-8
}
