# shellcheck shell=bash
# Sourced after runner.sh: starts the script again in a guest with the Soft-RoCE device rxe0, or
# skips it where that cannot be done.

if [[ -z ${TERN_TEST_IN_GUEST-} ]]; then
    # By now HOME is an empty folder, and the guest's kernel should not be fetched for every test.
    export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$(getent passwd "$UID" | cut -d : -f 6)/.cache}
    # A second processor mostly spins, and doubles the cost.
    export SOFTROCE_CPUS=${SOFTROCE_CPUS:-1}
    status=0
    TERN_TEST_IN_GUEST=1 TERN_TEST_ARGS='' TERN_TEST_TIMEOUT=${TERN_TEST_TIMEOUT:-200} \
        "$TERN_SOURCE/contrib/softroce-run" bash "${script:?}" "$@" || status=$?
    ((status != 125)) || skip "the Soft-RoCE guest cannot start"
    exit $status
fi

# The device is kernel code, and needs the processors on which the ranks would spin.
export OMPI_MCA_mpi_yield_when_idle=1
# hwloc's plug-ins find nothing here, and take long to load.
export HWLOC_PLUGINS_PATH=/nonexistent

# device_counter NAME: such as sent_pkts.
device_counter() {
    rdma statistic show link rxe0/1 | sed -E "s/.* $1 ([0-9]+).*/\1/"
}
