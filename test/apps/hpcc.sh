#!/bin/bash
# HPC Challenge, on its packaged example input with a 1 x 2 grid.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

need_program hpcc hpcc
example=/usr/share/doc/hpcc/examples/_hpccinf.txt
[[ -f $example ]] || skip "$example is missing"

sed '11s/^2/1/' "$example" >hpccinf.txt
job -n 2 hpcc

succeeds grep -E 'FAILED|Success=|Errors=|maxErr=' hpccoutf.txt
printed_line Success=1
printed_line MPIRandomAccess_Errors=0
printed_line MPIRandomAccess_LCG_Errors=0
counted 0 FAILED
counted 1 '^MPIFFT_maxErr=[0-9.]+e-1[4-9]$'
