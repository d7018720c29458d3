# shellcheck shell=bash
# Sourced by the tests in this folder. Each runs in a scratch folder with an empty home, so that
# the user's Open MPI settings and components play no part.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export HOME=$scratch/home
mkdir "$HOME"

unset "${!OMPI_MCA_@}" MAKEFLAGS MAKELEVEL MFLAGS
export OMPI_MCA_rmaps_base_oversubscribe=1
# Ends a job that hangs.
export MPIEXEC_TIMEOUT=60

fail() {
    echo "FAILED: $1" >&2
    exit 1
}

skip() {
    echo "skipped: $1"
    exit 77
}

# succeeds COMMAND... and fails COMMAND... keep what it printed in $output, and in the test's log.
run() {
    local status=0
    echo "+ $*"
    output=$("$@" 2>&1 </dev/null) || status=$?
    echo "$output"
    return $status
}

succeeds() {
    run "$@" || fail "'$*' exited with status $?"
}

fails() {
    ! run "$@" || fail "'$*' should have failed"
}

printed() {
    [[ $output == *"$1"* ]] || fail "expected to see: $1"
}

printed_line() {
    grep -qxF -- "$1" <<<"$output" || fail "expected the line: $1"
}

# runs_on PML LAUNCHER [OPTION]...: the ring example gives the right result on that PML.
runs_on() {
    succeeds "${@:2}" --mca pml_base_verbose 10 -n 2 "$TERN_BUILD/examples/ring"
    printed "select: component $1 selected"
    printed "around 2 ranks, whose numbers add up to 1"
}

# fake_program NAME BODY: writes a shell script into ./fake.
fake_program() {
    mkdir -p fake
    printf '#!/bin/sh\n%s\n' "$2" >"fake/$1"
    chmod +x "fake/$1"
}

# Autoconf allows no second build of a source tree that was configured in place.
need_unconfigured_source() {
    [[ ! -e $TERN_SOURCE/config.status ]] || skip "this test needs an out-of-tree build"
    # The same Open MPI as the build under test.
    PATH=$(dirname "$MPIRUN"):$PATH
}
