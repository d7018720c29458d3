#!/bin/bash
# The MPI suite over verbs in the guest, with the device's counters as proof, and some of the OSU
# benchmarks if TERN_TEST_OSU names their folder. Too slow for make check and for CI.
# Usage: whole_suite.sh auto|connected|datagram [LARGEST-MESSAGE-BYTES]
export SOFTROCE_TIMEOUT=${SOFTROCE_TIMEOUT:-7200} TERN_TEST_TIMEOUT=${TERN_TEST_TIMEOUT:-1800}
# shellcheck source=test/verbs/common.sh
source "$TERN_SOURCE/test/verbs/common.sh"

export OMPI_MCA_btl_verbs_mode=${1:?name a mode}
largest=${2:-65536}

# attempt COMMAND...: later parts run even if this one fails.
attempt() {
    (on_device "$@") || failed=$((failed + 1))
}

# validated RANKS NAME [OPTION]...
validated() {
    job -n "$1" "$(find -L "$TERN_TEST_OSU" -type f -name "osu_$2" -print -quit)" \
        -c -i 2 -x 1 -m "4:$largest" "${@:3}"
    printed Pass
    counted 0 Fail
}

failed=0
if [[ -n ${TERN_TEST_OSU-} ]]; then
    attempt validated 2 latency
    attempt validated 2 bibw -W 4
    attempt validated 3 alltoall
fi
attempt cases 2 --max-size "$largest" modes probe datatypes truncation
attempt cases 2 --max-size "$largest" completion cancel freeing
attempt cases 3 --max-size "$largest" communicators collectives io traffic
attempt cases 2 --max-size "$largest" matching
attempt cases 2 --max-size "$largest" --threads threads
attempt cases 2 --max-size "$largest" queues floods
attempt cases 4 --max-size "$largest" crowd
((failed == 0)) || fail "$failed parts failed"
