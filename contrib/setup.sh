# shellcheck shell=bash
# Sourced by quickstart, check, lint and .ci/run: installing packages, configuring and building.

source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build_dir=$(realpath -m -- "${TERN_BUILD:-$source_dir/build}")

# For containers, where root is often the only user.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# shellcheck disable=SC2034 # Used by the scripts that source this one.
build_packages=(gcc libc6-dev make autoconf automake libtool pkg-config python3 procps
    openmpi-bin libopenmpi-dev libhwloc-dev libpmix-dev libcmocka-dev libfabric-dev
    libibverbs-dev ibverbs-providers)

step() {
    printf '==> %s\n' "$*"
}

die() {
    printf '%s: ' "${0##*/}" >&2
    printf '%s\n' "$@" >&2
    exit 1
}

# quietly COMMAND...: shows the command's output only if it fails, and then stops.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        tail -n 40 <<<"$output" >&2
        die "'$*' failed"
    }
}

# Prints every installed package's name and the names that it provides, one a line.
installed_packages() {
    dpkg-query --show --showformat='${db:Status-Status},${Package},${Provides}\n' |
        sed -n 's/ ([^)]*)//g; s/^installed,//p' | tr -s ', ' '\n'
}

# install_packages PACKAGE...: installs those that are missing. On a system without dpkg it is left
# to configure to name them.
install_packages() {
    command -v dpkg-query >/dev/null || return 0
    local missing as_root=()
    mapfile -t missing < <(printf '%s\n' "$@" | grep -vxFf <(installed_packages))
    ((${#missing[@]})) || return 0

    step "Installing ${missing[*]}"
    if (($(id -u) != 0)); then
        as_root=(sudo)
        sudo true 2>/dev/null ||
            die "packages are missing and sudo is not available. Run this as root, then try again:" \
                "  apt-get update && apt-get install ${missing[*]}"
    fi
    # One unreachable source fails the update, yet the packages may well be in the others.
    "${as_root[@]}" apt-get update -qq || true
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "${missing[@]}"
}

# configure_once OPTION...: a build folder that is already configured keeps its options.
configure_once() {
    if [[ -f $build_dir/Makefile ]]; then
        [[ $(sed -n 's/^abs_top_builddir = //p' "$build_dir/Makefile") -ef $build_dir ]] ||
            die "$build_dir was moved or copied since it was configured. Remove it and try again."
        return
    fi
    step "Configuring in $build_dir"
    [[ -f $source_dir/configure && -f $source_dir/Makefile.in ]] || quietly "$source_dir/autogen.sh"
    mkdir -p "$build_dir"
    quietly env --chdir="$build_dir" \
        "$(realpath --relative-to="$build_dir" "$source_dir")/configure" "$@"
}

# run_make ARGUMENT...
run_make() {
    make -C "$build_dir" --silent --no-print-directory "$@"
}

# build MAKE-ARGUMENT...
build() {
    step "Building"
    quietly run_make -j"$(nproc)" "$@"
}

passed=0 failed=0 skipped=0

# exit_with_total STATUS: for an EXIT trap. A script that stopped on an error counts as one failure.
exit_with_total() {
    (($1 == 0 || failed > 0)) || failed=1
    local total="$passed passed, $failed failed"
    ((skipped == 0)) || total+=", $skipped skipped"
    echo "$total"
    exit $((failed > 0))
}
