#!/bin/bash
# The shm transport's parameters, at the edges of their ranges.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

[[ $transport == shm ]] || skip "the transport under test is $transport"

sizes=(--max-size 1048576 modes/standard modes/blocking_ping_pong datatypes/structs
    truncation/contiguous matching/order_holds_across_sizes_and_modes traffic)
cases 2 btl_shm_eager_limit=256 "${sizes[@]}"
cases 2 btl_shm_eager_limit=1048576 "${sizes[@]}"
cases 2 btl_shm_chunk_size=4096 "${sizes[@]}"
cases 3 btl_shm_ring_size=16384 btl_shm_pool_size=1 "${sizes[@]}" \
    crowd/stalled_transfers_hold_up_nobody_else
cases 2 btl_shm_kernel_copy=0 "${sizes[@]}" cancel absence

# With no rings all goes through the inbox; with one, three senders compete for it.
cases 4 btl_shm_rings=0 traffic crowd/stalled_receiver_holds_up_nobody_else
cases 4 btl_shm_rings=1 traffic crowd

job -n 1 env OMPI_MCA_btl_shm_{eager_limit=256,rings=0,chunk_size=4096} "$suite" "${sizes[@]}" : \
    -n 1 env OMPI_MCA_btl_shm_eager_limit=1048576 "$suite" "${sizes[@]}"
