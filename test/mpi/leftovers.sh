#!/bin/bash
# A job that is killed, launcher and all, leaves nothing of Tern's behind.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

# Empty mounts and a fresh IPC namespace hold only what the jobs put there.
isolate --mount --ipc
watched=(/dev/shm)
for folder in /tmp /var/tmp; do
    [[ :$TERN_BUILD:$MPIRUN: == *:$folder/* ]] || watched+=("$folder")
done
for folder in "${watched[@]}"; do
    mount -t tmpfs empty "$folder" || skip "cannot mount a tmpfs on $folder"
done
# Open MPI's session folder, which a killed mpirun does leave, goes here.
export TMPDIR=/dev/shm/session HOME=/dev/shm/work
mkdir "$TMPDIR" "$HOME"
cd "$HOME"

# shellcheck disable=SC2016 # The inner shell expands these.
recorded=(sh -c 'echo $$ >>pids && exec "$@"' sh)

start_job() {
    : >pids
    "${recorded[@]}" "$TERN_BUILD/ternrun" -n 3 "${recorded[@]}" "$suite" endless "$@" </dev/null &
}

# await COMMAND...
await() {
    local deadline=$((SECONDS + MPIEXEC_TIMEOUT))
    until "$@"; do
        ((SECONDS < deadline)) || fail "the job never got as far as '$*'"
        sleep 0.01
    done
}

transport_is_loaded() {
    sed 's|.*|/proc/&/maps|' pids | xargs -r grep -qs tern_btl_shm
}

kill_job_and_look() {
    xargs kill -KILL <pids
    wait
    local left
    left=$(
        find "${watched[@]}" -mindepth 1 -path "$HOME" -prune -o \
            \( ! -path "$TMPDIR*" -o -iname '*tern*' \) -print
        tail -qn +2 /proc/sysvipc/{shm,sem,msg}
    )
    [[ -z $left ]] || fail "a job killed $1 left: $left"
}

# A last rank that never calls MPI_Init holds the others inside theirs.
for delay in 0 0.5; do
    start_job : -n 1 "${recorded[@]}" sleep "$MPIEXEC_TIMEOUT"
    await transport_is_loaded
    sleep "$delay"
    kill_job_and_look "$delay s into its start-up"
done

start_job
await test -e running
kill_job_and_look "during traffic"

cases 2 matching
