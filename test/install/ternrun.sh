# shellcheck shell=bash
# ternrun selects Tern, and is mpirun in every other way.
# shellcheck source=common.sh
source "$TERN_SOURCE/test/install/common.sh"

ternrun=$TERN_BUILD/ternrun
ring=$TERN_BUILD/examples/ring
components=$TERN_BUILD/components/.libs

# ranks_search FOLDERS [OPTION]...: the ranks look in Tern's folder, FOLDERS, and the defaults.
ranks_search() {
    succeeds "$ternrun" "${@:2}" -n 1 printenv OMPI_MCA_mca_base_component_path
    printed_line "$components:$1:SYSTEM_DEFAULT:USER_DEFAULT"
}

echo "# Tern is selected, unless the command line names another PML"
runs_on tern "$ternrun"
runs_on tern "$ternrun" --mca pml tern
runs_on tern env OMPI_MCA_pml=ob1 "$ternrun"
runs_on ob1 "$ternrun" --mca pml ob1 --mca btl vader,self

echo "# Options, arguments and the exit status pass through"
succeeds "$ternrun" --version
printed "mpirun (Open MPI) 4.1."
succeeds "$ternrun" --help
printed "Usage: mpirun"
succeeds "$ternrun" --mca pml_base_verbose 10 -n 1 "$ring" : -n 2 "$ring"
printed "around 3 ranks"
(($(grep -c "select: component tern selected" <<<"$output") == 3)) || fail "a rank is not on Tern"
succeeds "$ternrun" -n 1 printf '[%s]' 'two  words' '*' "it's \$HOME"
printed_line "[two  words][*][it's \$HOME]"
run "$ternrun" -n 1 sh -c 'exit 42' || status=$?
((${status-0} == 42)) || fail "the rank's exit status was lost"

echo "# The ranks keep the user's PATH"
succeeds env PATH="$scratch:$PATH" "$ternrun" -n 1 printenv PATH
printed_line "$scratch:$PATH"

echo "# A component path of the user's is kept, wherever it is set"
mine="$scratch/my components"
mkdir "$mine"
ranks_search "$mine" --mca mca_base_component_path "$mine"
ranks_search "$mine" -gmca mca_base_component_path "$mine"
OMPI_MCA_mca_base_component_path=$mine ranks_search "$mine"
runs_on tern "$ternrun" --mca mca_base_component_path "$mine"
mkdir "$HOME/.openmpi"
echo "mca_base_component_path = $mine" >"$HOME/.openmpi/mca-params.conf"
ranks_search "$mine"
rm "$HOME/.openmpi/mca-params.conf"

echo "# A missing component is named"
sed "s|^components=.*|components='$mine'|" "$ternrun" >ternrun-without-tern
fails bash ternrun-without-tern -n 1 "$ring"
printed "$mine/mca_pml_tern.so is missing"
