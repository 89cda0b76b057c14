# shellcheck shell=sh disable=SC2154,SC3067,SC2012
# Runs on a host after the login, with the variables that ssh.rs puts before it. It comes on standard
# input, where more follows only after it has printed "send" or "ready", which its last line does.

say() {
    printf '\n%s %s\n' "$mark" "$*"
}

fail() {
    say "failed $*"
    exit 1
}

become() {
    say ready
    exec "$1" "$relay_word"
}

become_if_same_build() {
    [ -s "$1" ] && "$1" "$probe_word" "$build" </dev/null >/dev/null 2>&1 && become "$1"
}

# Calls $1 with each folder that may hold copies, best first, and the MUSTER_HOME that goes with it.
each_folder() {
    if [ -n "${MUSTER_HOME:-}" ]; then
        "$1" "$MUSTER_HOME/cache/hosts-1"
    elif [ -d "${HOME:-}" ]; then
        "$1" "${XDG_CACHE_HOME:-$HOME/.cache}/muster/hosts-1"
    fi
    # A home may be read-only, full or mounted noexec. Others can write here, so check the owner.
    for scratch in "${TMPDIR:-/tmp}" /var/tmp /dev/shm; do
        MUSTER_HOME=$scratch/muster-$(id -u)
        export MUSTER_HOME
        [ "$1" = use_copy ] || mkdir -m 700 "$MUSTER_HOME" 2>/dev/null
        [ ! -L "$MUSTER_HOME" ] && [ -O "$MUSTER_HOME" ] && "$1" "$MUSTER_HOME/cache/hosts-1"
    done
    MUSTER_HOME=$chosen_home
}

use_copy() {
    become_if_same_build "$1/muster-$build"
}

make_copy() {
    { mkdir -p "$1" && part=$(mktemp "$1/.part.XXXXXXXX"); } 2>/dev/null || return
    trap 'rm -f "$part"' EXIT
    trap 'exit 1' HUP PIPE TERM
    # Trying it with zeros shows a full disk or quota while another folder can still be chosen.
    if ! { chmod 700 "$part" && [ -x "$part" ] && head -c "$size" /dev/zero >"$part"; } 2>/dev/null; then
        rm -f "$part"
        return
    fi
    say send
    head -c "$size" >"$part"
    [ "$(wc -c <"$part")" -eq "$size" ] || fail "muster's copy in $1 was cut short"
    "$part" "$probe_word" "$build" </dev/null >&2 ||
        fail "this build of muster does not run there; a release's package needs only glibc 2.28"
    mv -f "$part" "$1/muster-$build" || fail "cannot keep a copy of muster in $1"
    trap - EXIT HUP PIPE TERM
    ls -t "$1" | tail -n +9 | while read -r old; do rm -f "$1/$old"; done
    find "$1" -name '.part.*' -mtime +0 -exec rm -f {} + 2>/dev/null
    become "$1/muster-$build"
}

main() {
    say started
    say started >&2
    chosen_home=${parents_home:-${MUSTER_HOME:-}}
    [ -z "$chosen_home" ] || export MUSTER_HOME="$chosen_home"
    each_folder use_copy
    # Another user's file may have that path here.
    [ -O "$parents_path" ] && become_if_same_build "$parents_path"
    become_if_same_build "$(command -v muster)"
    system=$(uname -sm)
    [ "$system" = "Linux $architecture" ] ||
        fail "it is $system, and this muster is for Linux $architecture; leave it out of the list"
    each_folder make_copy
    fail "no folder there can hold a copy of muster and run it; set MUSTER_HOME to one that can"
}

main
