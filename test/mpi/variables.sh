#!/bin/bash
# Tern's parameters are real MCA variables, and bad values are refused.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

settings=(pml_tern_unexpected_limit=200 pml_tern_free_list_num=7 pml_tern_free_list_inc=9
    pml_tern_free_list_max=5000 pml_tern_lanes=2)
if [[ $transport == shm ]]; then
    settings+=(btl_shm_eager_limit=2048 btl_shm_rings=3 btl_shm_chunk_size=8192)
fi

cases 2 "${settings[@]}" variables
for setting in "${settings[@]}"; do
    printed_line "$setting"
done

describe() {
    OMPI_MCA_mca_base_component_path=$TERN_BUILD/components/.libs:SYSTEM_DEFAULT \
        "$(dirname "$MPIRUN")/ompi_info" --parsable --level 9 --param "$@"
}
output=$(describe pml tern && describe btl shm)
printed ":pml_tern_unexpected_limit:value:128"
for setting in "${settings[@]}"; do
    counted 1 ":${setting%=*}:help:."
done

fails launch -n 2 --mca pml_tern_free_list_inc 0 "$suite" variables
grep -Eq 'pml_tern_free_list_inc.*\<0\>.*\<1\>.*[0-9]{2}' <<<"$output" ||
    fail "expected a line with the parameter, its value and its range"
counted 0 'variables/|Signal:|time limit'
