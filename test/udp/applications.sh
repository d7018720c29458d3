#!/bin/bash
# HPCC and LAMMPS on 4 hosts of 2 ranks, with 1% of the datagrams lost. Not part of make check.
# shellcheck source=test/udp/hosts.sh
source "$TERN_SOURCE/test/udp/hosts.sh"

need_program hpcc hpcc
need_program lmp lammps
add_hosts a b c d
add_network eth0 10.1.0./24
lose 1 eth0
place 2
export OMPI_MCA_pml_tern_verbose=1

lossy_job() {
    job "$@"
    echo "$(total retransmissions) retransmissions in $(total packets_sent) packets"
    (($(total retransmissions) > 0)) || fail "no datagram was lost"
}

# The packaged input, on a grid of 2 x 4.
sed '12s/^2/4/' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
lossy_job hpcc
succeeds grep -E 'FAILED|Success=|Errors=|maxErr=|CommWorldProcs=' hpccoutf.txt
for line in CommWorldProcs=8 Success=1 MPIRandomAccess{,_LCG}_Errors=0; do
    printed_line "$line"
done
counted 0 FAILED
counted 1 '^MPIFFT_maxErr=[0-9.]+e-1[4-9]$'

cp -rL /usr/share/lammps/examples/peptide/. .
succeeds launch -n 1 lmp -in in.peptide -log alone.log -screen none
lossy_job lmp -in in.peptide -log shared.log -screen none
grep "on 8 procs for 300 steps" shared.log
awk '$1 == "TotEng" { last[FILENAME] = $3 }
    END {
        a = last["alone.log"]; b = last["shared.log"]
        print "total energy:", a, "on one rank and", b, "on eight"
        exit !(a < 0 && (a - b) ^ 2 < 1e-6)
    }' alone.log shared.log || fail "the energies differ"
