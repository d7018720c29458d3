#!/bin/bash
# The OSU benchmarks with their validation on, from the folder that TERN_TEST_OSU names.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

[[ -n ${TERN_TEST_OSU-} ]] || skip "TERN_TEST_OSU does not name a folder of OSU benchmarks"
[[ $TERN_TEST_OSU == /* && -d $TERN_TEST_OSU ]] ||
    fail "TERN_TEST_OSU must be the absolute path of a folder, not '$TERN_TEST_OSU'"

unfinalized_job() {
    OMPI_MCA_orte_allowed_exit_without_sync=1 succeeds launch "$@"
}

start=job

# benchmark RANKS NAME [OPTION]...
benchmark() {
    local program
    program=$(find -L "$TERN_TEST_OSU" -type f -name "osu_$2" -print -quit)
    [[ -n $program ]] || fail "osu_$2 is not under $TERN_TEST_OSU; OSU 7.4 or later has it"
    "$start" -n "$1" "$program" -i 2 -x 1 "${@:3}"
}

# validated RANKS NAME LOG2-OF-LARGEST-SIZE [OPTION]...: every size from 4 bytes up must pass.
validated() {
    benchmark "$1" "$2" -c -m "4:$((1 << $3))" "${@:4}"
    counted $(($3 - 1)) '^[0-9]+ .* Pass$'
}

for name in latency latency_persistent latency_mp multi_lat; do
    validated 2 "$name" 20
done
# On an MPI-3 library this one never calls MPI_Finalize, where Tern would report its traffic.
start=unfinalized_job validated 2 latency_mt 16 -t 2:2
for name in bw bibw bw_persistent bibw_persistent mbw_mr; do
    validated 2 "$name" 18 -W 8
done

for name in {,i}{allgather{,v},alltoall{,v,w},bcast,gather{,v},scatter{,v}}; do
    validated 3 "$name" 16
done
# Sums of the default type, MPI_CHAR, overflow and fail the validation on any PML.
for name in {,i}{allreduce,reduce{,_scatter{,_block}}}; do
    validated 3 "$name" 16 -T mpi_int
done
benchmark 3 barrier
benchmark 3 ibarrier
