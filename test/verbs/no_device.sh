#!/bin/bash
# On a host without an RDMA device, verbs is silent unless the user expects it.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

! compgen -G '/sys/class/infiniband/*' >/dev/null || skip "this host has an RDMA device"
need_program ip iproute2
isolate --net
ip link set lo up
ring=(-n 2 "$TERN_BUILD/examples/ring")

fails launch --mca btl verbs,self "${ring[@]}"
printed "verbs: this host has no RDMA device"

unset OMPI_MCA_btl
# The memory hooks would be opened by now if anything had asked for them.
job --mca memory_base_verbose 100 --mca btl ^ofi,openib,fabric "${ring[@]}"
counted 0 'verbs|component patcher open'

job --mca btl_verbs_device mlx5_0 "${ring[@]}"
counted 1 'verbs is not used: this host has no RDMA device'
