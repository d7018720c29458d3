# shellcheck shell=bash
# What quickstart and check do about missing packages, with stand-ins for the system's commands.
# shellcheck source=common.sh
source "$TERN_SOURCE/test/install/common.sh"

PATH=$scratch/fake:$PATH
fake_program dpkg-query 'echo "installed,make,
installed,pkgconf,pkg-config (= 1.8), other
config-files,libtool,"'
fake_program apt-get "echo apt-get \"\$*\" >>calls"
fake_program sudo "echo sudo \"\$1\" >>calls; exec \"\$@\""

# installs USER-ID PACKAGE...: prints the commands that were called.
installs() {
    fake_program id "echo $1"
    : >calls
    bash -c 'source "$0" && install_packages "$@"' "$TERN_SOURCE/contrib/setup.sh" "${@:2}" \
        >/dev/null && cat calls
}

echo "# Nothing is called when every package is installed or provided"
succeeds installs 1000 make pkg-config
[[ -z $output ]] || fail "a command was called"

echo "# Only the missing ones are installed, through sudo unless the user is root"
succeeds installs 0 make libtool gcc
printed_line "apt-get install -y --no-install-recommends libtool gcc"
[[ $output != *sudo* ]] || fail "root needs no sudo"
succeeds installs 1000 make gcc
printed $'sudo env\napt-get install -y --no-install-recommends gcc'

echo "# Without sudo, the user gets the command"
fake_program sudo 'exit 1'
fails installs 1000 make libtool gcc
printed_line "  apt-get update && apt-get install libtool gcc"

echo "# contrib/check then still ends in a total"
fails env TERN_BUILD="$scratch/build" "$TERN_SOURCE/contrib/check"
[[ $output == *$'\n0 passed, 1 failed' ]] || fail "the last line is not the total"
