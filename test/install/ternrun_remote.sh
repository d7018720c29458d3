# shellcheck shell=bash
# ternrun's settings reach ranks on another host, where a login starts with a fresh environment.
# shellcheck source=common.sh
source "$TERN_SOURCE/test/install/common.sh"

private_network=(unshare --map-root-user --net)
"${private_network[@]}" ip link set lo up || skip "cannot make a network namespace"

# The other host is a host name of its own on the same private loopback.
cat >login <<'END'
#!/bin/sh
host=$1
shift
exec unshare --uts env -i PATH="$PATH" HOME="$HOME" sh -c "hostname $host && $*"
END
chmod +x login

remotely=("${private_network[@]}" sh -c 'ip link set lo up && exec "$@"' sh
    "$TERN_BUILD/ternrun" --host far:2 --mca plm_rsh_agent "$scratch/login"
    --mca oob_tcp_if_include lo --mca if_base_do_not_resolve 1)

succeeds "${remotely[@]}" -n 1 hostname
printed_line far
runs_on tern "${remotely[@]}"
