#!/bin/bash
# contrib/bench takes a sample of each of its own tests on Tern and on ob1, and reports saved ones.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

bench() {
    timeout 120 python3 -B "$TERN_SOURCE/contrib/bench" "$@"
}

# The sampler is preloaded, so in a sanitized build it comes before the sanitizer's library.
export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}verify_asan_link_order=0:detect_leaks=0

# One core, since there no sample is dropped for its placement.
cpu=$(python3 -c 'import os; print(min(os.sched_getaffinity(0)))')
bench --quick --cpus "$cpu,$cpu" --sizes 8,64K --seconds 0 --save "$scratch/samples.json"
bench --report "$scratch/samples.json" | tee "$scratch/report"

# Four tests at two sizes and three matching tests, each with one sample from either contender.
[[ $(grep -cE ' ob1-[0-9] .* 1-1 .*x +few samples$' "$scratch/report") == 11 ]]

# A test from most of mpibench's workloads; they check their own data.
tests=vector_small,subarray_small,indexed_small,struct_small_against_hand,ordinary_pages,alloc_mem
tests+=,threads_separate,halo,idle_cpu,wake_up,sender_computes,flood_growth,start_up
bench --contenders tern --tests "$tests" --cpus "$cpu,$cpu" --sizes 8 --seconds 0 | tee "$scratch/report"
[[ $(grep -cE ' 1-1 .* few samples$' "$scratch/report") == 13 ]]
