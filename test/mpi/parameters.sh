#!/bin/bash
# The cases that the PML's parameters bear on, at the edges of their ranges.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

unexpected=(--max-size 8192 modes/standard modes/synchronous truncation/contiguous probe
    queues/distinct_tags)
cases 2 pml_tern_unexpected_limit=0 "${unexpected[@]}"
cases 2 pml_tern_unexpected_limit=4096 "${unexpected[@]}"

# The queues grow thousands of times deeper than the maximum.
deep=(queues/distinct_tags probe traffic cancel/backlog_of_sends_is_withdrawn)
cases 2 pml_tern_free_list_num=1 pml_tern_free_list_inc=1 pml_tern_free_list_max=4 "${deep[@]}"
cases 2 pml_tern_free_list_num=0 pml_tern_free_list_inc=3 pml_tern_free_list_max=-1 "${deep[@]}"

# With no budget nearly every unexpected message leaves its payload with the sender.
cases 2 pml_tern_unexpected_budget=0 --max-size 65536 modes matching probe cancel freeing traffic \
    queues/distinct_tags floods/every_third_send_is_cancelled

mixed=(--max-size 65536 modes/standard communicators traffic)
job -n 1 env OMPI_MCA_pml_tern_{unexpected_limit=0,lanes=1} "$suite" "${mixed[@]}" : \
    -n 1 env OMPI_MCA_pml_tern_{unexpected_limit=4096,lanes=3} "$suite" "${mixed[@]}"
