# shellcheck shell=bash
# Sourced by the fabric tests on one host. Providers pick their own interface, so they get a network
# namespace that has only loopback.
# shellcheck source=test/conformance/common.sh
source "$TERN_SOURCE/test/conformance/common.sh"
need_program ip iproute2
isolate --net
ip link set lo up
# shellcheck source=test/fabric/common.sh
source "$TERN_SOURCE/test/fabric/common.sh"
