#!/bin/bash
# Every MPI test over udp, with ranks dealt out to two hosts: clean, then with 10% loss and with
# duplication and reordering. Not part of make check.
# shellcheck source=test/udp/hosts.sh
source "$TERN_SOURCE/test/udp/hosts.sh"

add_hosts a b
add_network eth0 10.1.0./24
place 32

# The tests start from a clean environment, so the settings become options.
options=("${extra_arguments[@]}" --map-by node --mca btl 'udp,self' --mca btl_udp_mtu 1500)
for name in oob_tcp_if_include btl_udp_if_exclude mpi_yield_when_idle rtc plm_rsh_agent; do
    variable=OMPI_MCA_$name
    options+=(--mca "$name" "${!variable}")
done
faults=(--mca btl_udp_fault_drop 0.1 --mca btl_udp_fault_duplicate 0.05
    --mca btl_udp_fault_reorder 0.05)
unset TERN_TEST_ISOLATED

failed=0
for arguments in "${options[*]}" "${options[*]} ${faults[*]}"; do
    echo "With $arguments"
    for test in "$TERN_SOURCE"/test/{mpi,apps}/*.sh; do
        [[ $test != */runner.sh ]] || continue
        status=0
        started=$SECONDS
        TERN_TEST_ARGS=$arguments TERN_TEST_TIMEOUT=${TERN_TEST_TIMEOUT:-600} \
            bash "$test" &>test.log || status=$?
        case $status in
        0) result=passed ;;
        77) result=$(tail -n 1 test.log) ;;
        *)
            result=FAILED
            failed=$((failed + 1))
            tail -n 30 test.log
            ;;
        esac
        echo "${test#"$TERN_SOURCE/"}, $((SECONDS - started)) s: $result"
    done
done
((failed == 0)) || fail "$failed tests failed"
