# shellcheck shell=bash
# make install gives a Tern that runs without its build tree, and make uninstall takes it all back.
# shellcheck source=common.sh
source "$TERN_SOURCE/test/install/common.sh"
need_unconfigured_source

prefix=$scratch/prefix
links=$HOME/.openmpi/components

make_in_build() {
    succeeds make -C build --silent -j"$(nproc)" "$@"
}

nothing_left_in() {
    local left
    left=$(find "$@" -mindepth 1 \( ! -type d -o -name tern \))
    [[ -z $left ]] || fail "uninstall left: $left"
}

mkdir build
succeeds env --chdir=build "$TERN_SOURCE/configure" --quiet --prefix="$prefix" CFLAGS=-O0

echo "# DESTDIR receives everything, and appears in nothing"
stage=$scratch/stage
make_in_build install DESTDIR="$stage"
[[ ! -e $prefix && ! -e $links ]] || fail "something was installed outside DESTDIR"
target=$(readlink "$stage$links/mca_pml_tern.so")
[[ $target == "$prefix"/* && -f $stage$target ]] || fail "the component's link leads to '$target'"
fails grep -rl "$stage" "$stage"
make_in_build uninstall DESTDIR="$stage"
nothing_left_in "$stage"

echo "# Under a user's prefix, ternrun and plain mpirun both find Tern"
make_in_build install
mv build hidden-build
runs_on tern "$prefix/bin/ternrun"
runs_on tern "$MPIRUN" --mca pml tern
runs_on tern "$MPIRUN" --mca pml tern --mca btl shm,self

echo "# A job that does not ask for Tern is as it was"
runs_on ob1 "$MPIRUN" --mca pml ^cm,ucx --mca btl ^tcp,ofi,openib,uct
mv hidden-build build

echo "# Uninstalling leaves nothing"
make_in_build uninstall
nothing_left_in "$prefix" "$HOME"

echo "# ... except a link that another installation has taken over"
ln -s /elsewhere/mca_pml_tern.so "$links"
make_in_build uninstall
[[ -L $links/mca_pml_tern.so ]] || fail "uninstall removed another installation's link"
