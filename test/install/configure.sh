# shellcheck shell=bash
# configure says what is missing or wrong, and what to do about it.
# shellcheck source=common.sh
source "$TERN_SOURCE/test/install/common.sh"
need_unconfigured_source

configure=("$TERN_SOURCE/configure" --quiet)

echo "# A missing library is named with its package"
for library in hwloc pmix cmocka; do
    fake_program pkg-config "case \$* in *$library*) exit 1 ;; esac; exec pkg-config \"\$@\""
    fails "${configure[@]}" PKG_CONFIG="$scratch/fake/pkg-config"
    printed "cannot find $library"
    printed "apt-get install lib$library-dev"
done

echo "# Open MPI without its compiler wrapper"
fake_program ompi_info 'echo "Open MPI v5.0.7"'
fails "${configure[@]}" OMPI_INFO="$scratch/fake/ompi_info"
printed "cannot find Open MPI's mpicc"
printed "libopenmpi-dev"

echo "# Another release of Open MPI"
fake_program mpicc true
fake_program mpirun true
fails "${configure[@]}" OMPI_INFO="$scratch/fake/ompi_info"
printed "Open MPI 5.0.7, but Tern needs 4.1"

echo "# Open MPI without its internal headers"
fails "${configure[@]}" MPICC="$scratch/fake/mpicc"
printed "cannot find Open MPI's internal headers"
printed "--with-devel-headers"

echo "# Bad option values"
fails "${configure[@]}" --enable-sanitizer=adress
printed "cannot build with -fsanitize=adress"
fails "${configure[@]}" --with-mcadir=relative
printed "--with-mcadir needs an absolute path"
fails "${configure[@]}" --prefix="$scratch/two words"
printed "a path that contains a space: '$scratch/two words'"

echo "# With the default prefix the links go among Open MPI's own components"
succeeds "${configure[@]}"
mcadir=$(sed -n 's/^mcadir = //p' Makefile)
[[ -e $mcadir/mca_pml_ob1.so ]] || fail "ob1 is not in '$mcadir'"
