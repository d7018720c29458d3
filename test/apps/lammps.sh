#!/bin/bash
# LAMMPS's solvated peptide must end with the same energy on two ranks as it does on one.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

need_program lmp lammps
example=/usr/share/lammps/examples/peptide
[[ -d $example ]] || skip "$example is missing (Debian package lammps-examples)"
cp -rL "$example/." .

final_energy() {
    awk '$1 == "TotEng" { energy = $3 } END { print energy }' <<<"$output"
}

succeeds launch -n 1 lmp -in in.peptide
alone=$(final_energy)
job -n 2 lmp -in in.peptide
printed "on 2 procs for 300 steps"
shared=$(final_energy)

# The order of summation differs, so the last printed digit may.
awk -v a="$alone" -v b="$shared" 'BEGIN { exit !(a < 0 && (a - b) ^ 2 < 1e-6) }' ||
    fail "the total energy is '$shared' on two ranks and '$alone' on one"
