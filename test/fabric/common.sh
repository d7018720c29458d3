# shellcheck shell=bash
# Sourced by the fabric tests, after runner.sh. TERN_TEST_LIBFABRIC may name a folder with another
# libfabric than the system's.

if [[ -n ${TERN_TEST_LIBFABRIC-} ]]; then
    [[ -e $TERN_TEST_LIBFABRIC/libfabric.so.1 ]] || fail "$TERN_TEST_LIBFABRIC has no libfabric.so.1"
    export LD_LIBRARY_PATH=$TERN_TEST_LIBFABRIC
fi

# shellcheck disable=SC2034 # runner.sh reads it.
transport=fabric
export OMPI_MCA_btl=fabric,self OMPI_MCA_btl_fabric_stats=1
# mpirun would wait a second before it ends a job that has failed.
export OMPI_MCA_odls_base_sigkill_timeout=0

# some COUNTER and none COUNTER: of the statistics in the last output.
some() {
    grep -q "fabric lane .* $1=[1-9]" <<<"${output-}" || fail "no rank counted any $1"
}

none() {
    counted 0 "fabric lane .* $1=[1-9]"
}

# whole_suite.sh has the rest.
sample_of_suite() {
    cases 2 --max-size 262144 modes/{standard,synchronous} datatypes/structs \
        truncation/contiguous matching/order_holds_across_sizes_and_modes absence
}
