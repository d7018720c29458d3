# shellcheck shell=bash
# Sourced by the tests here and in test/apps: starts jobs through ternrun, and checks that Tern
# carried their traffic. docs/testing.md describes the TERN_TEST_ variables.

script=$(realpath -- "$0")
# shellcheck source=test/install/common.sh
source "$TERN_SOURCE/test/install/common.sh"

suite=$TERN_BUILD/test/mpi/suite
export MPIEXEC_TIMEOUT=${TERN_TEST_TIMEOUT:-60} OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
[[ $MPIEXEC_TIMEOUT =~ ^[1-9][0-9]*$ ]] ||
    fail "TERN_TEST_TIMEOUT must be a number of seconds, not '$MPIEXEC_TIMEOUT'"

# Open MPI's own leaks would fail every job of a sanitized build.
export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0

# Defaults travel in the environment, where an option on the command line overrides them.
export OMPI_MCA_btl=shm,self OMPI_MCA_pml_tern_verbose=1 OMPI_MCA_hwloc_base_binding_policy=none

# shellcheck disable=SC2162 # A backslash keeps a space inside an argument.
read -a extra_arguments <<<"${TERN_TEST_ARGS-}"

# The transport that has to carry traffic: the first that the btl setting names.
transport=shm
if [[ ${TERN_TEST_ARGS-} =~ mca\ +btl\ +(self,)?([a-z]+) ]]; then
    transport=${BASH_REMATCH[2]}
fi

# launch TERNRUN-ARGUMENT...: mpirun ends a job that hangs, and timeout ends an mpirun that does.
launch() {
    timeout --kill-after=5 $((MPIEXEC_TIMEOUT + 10)) \
        "$TERN_BUILD/ternrun" "${extra_arguments[@]}" "$@"
}

# job TERNRUN-ARGUMENT...: the job must succeed, with traffic on the transport.
job() {
    succeeds launch "$@"
    grep -Eq "\[tern\] rank [0-9]+: $transport carried [1-9][0-9]* messages" <<<"$output" ||
        fail "no rank reported that $transport carried its messages"
}

# cases RANKS [NAME=VALUE]... [SUITE-ARGUMENT]...: runs cases with these MCA parameters.
cases() {
    local options=(-n "$1")
    shift
    while [[ $1 == *=* ]]; do
        options+=(--mca "${1%%=*}" "${1#*=}")
        shift
    done
    job "${options[@]}" "$suite" "$@"
}

# counted WANTED PATTERN: so many lines of the last output match the extended regular expression.
counted() {
    local found
    found=$(grep -Ec -- "$2" <<<"$output") || true
    ((found == $1)) || fail "$found lines match '$2', not $1"
}

# ran_quietly RANKS: all used the transport, and Tern had at most one line to add to its reports.
ran_quietly() {
    counted "$1" "rank [0-9]+: $transport carried"
    local remarks reports='\[tern\] rank [0-9]+: [a-z]+ (carried|fault injection is on)'
    remarks=$(grep -Evc "^ *[0-9.]+ s  |$reports" <<<"$output") || true
    ((remarks <= 1)) || fail "the job printed $remarks lines of explanation"
}

need_plain_memory() {
    ! grep -Eqa '__[at]san_init' "$suite" || skip "sanitizers change a rank's use of memory"
}

need_program() {
    command -v "$1" >/dev/null || skip "$1 is not installed (Debian package $2)"
}

# isolate UNSHARE-OPTION...: starts the script again in namespaces of its own, where the extra
# arguments, which may name other hosts and transports, do not apply.
isolate() {
    [[ -z ${TERN_TEST_ISOLATED-} ]] || return 0
    unshare --map-root-user "$@" true || skip "this user cannot create namespaces ($*)"
    TERN_TEST_ISOLATED=1 TERN_TEST_ARGS='' unshare --map-root-user "$@" bash "$script"
    exit
}
