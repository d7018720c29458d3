#!/bin/bash
# MPI tests over verbs in the guest, with the device's counters as proof. It takes long, so neither
# make check nor CI runs it.
# Usage: whole_suite.sh auto|connected|datagram [TEST]...
# shellcheck source=test/verbs/common.sh
source "$TERN_SOURCE/test/verbs/common.sh"

export TERN_TEST_ARGS="--mca btl verbs,self --mca btl_verbs_mode ${1:?name a mode}"
TERN_TEST_ARGS+=" --mca mpi_yield_when_idle 1 --mca btl_verbs_timeout 300"
tests=("${@:2}")
((${#tests[@]})) || tests=(test/mpi/{pairs,groups,threads,parameters,callbacks,crowd}.sh)

failed=0
for test in "${tests[@]}"; do
    packets=$(device_counter rcvd_pkts) started=$SECONDS result=passed
    bash "$TERN_SOURCE/$test" &>test.log || result=FAILED
    packets=$(($(device_counter rcvd_pkts) - packets))
    if [[ $result == FAILED ]] || ((packets == 0)); then
        result=FAILED failed=$((failed + 1))
        tail -n 30 test.log
    fi
    echo "$test: $result in $((SECONDS - started)) s, with $packets packets on rxe0"
done
((failed == 0)) || fail "$failed tests failed"
