#!/bin/bash
# MPI tests over fabric. With no arguments, as many as CI has time for.
# Usage: whole_suite.sh [PROVIDER [TEST]...]
export TERN_TEST_FABRIC_ARGUMENTS=${TERN_TEST_FABRIC_ARGUMENTS-$*}
# shellcheck source=test/fabric/one_host.sh
source "$TERN_SOURCE/test/fabric/one_host.sh"
unset TERN_TEST_ISOLATED

failed=0

# run_on PROVIDER TEST...
run_on() {
    local test status started result
    for test in "${@:2}"; do
        [[ $test != */runner.sh ]] || continue
        status=0 started=$SECONDS
        TERN_TEST_ARGS="--mca btl fabric,self --mca btl_fabric_provider_include $1" \
            TERN_TEST_TIMEOUT=${TERN_TEST_TIMEOUT:-300} bash "$test" &>test.log || status=$?
        case $status in
        0) result=passed ;;
        77) result=$(tail -n 1 test.log) ;;
        *) result=FAILED$'\n'$(tail -n 30 test.log) failed=$((failed + 1)) ;;
        esac
        echo "$1, ${test#"$TERN_SOURCE/"}, $((SECONDS - started)) s: $result"
    done
}

read -ra arguments <<<"$TERN_TEST_FABRIC_ARGUMENTS"
if ((${#arguments[@]} > 1)); then
    tests=("${arguments[@]:1}")
    run_on "${arguments[0]}" "${tests[@]/#/$TERN_SOURCE/}"
elif ((${#arguments[@]})); then
    run_on "${arguments[0]}" "$TERN_SOURCE"/test/{mpi,apps}/*.sh
else
    run_on tcp "$TERN_SOURCE"/test/mpi/{pairs,groups,threads}.sh
    run_on shm "$TERN_SOURCE"/test/mpi/{pairs,groups,threads}.sh
    run_on 'udp;ofi_rxd' "$TERN_SOURCE"/test/mpi/{groups,threads,crowd}.sh
fi
((failed == 0)) || fail "$failed tests failed"
