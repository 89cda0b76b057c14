# shellcheck shell=sh disable=SC2154,SC3067,SC2012,SC2317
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
    PATH=$logins_path
    say ready
    exec "$1" "$relay_word"
}

is_same_build() {
    [ -s "$1" ] && [ "$("$1" "$probe_word" </dev/null 2>/dev/null)" = "$build" ]
}

become_if_same_build() {
    is_same_build "$1" && become "$1"
}

# These two call $1 with each folder that may hold copies.
in_home() {
    if [ -n "${MUSTER_HOME:-}" ]; then
        "$1" "$MUSTER_HOME/cache/hosts-1"
    elif [ -d "${HOME:-}" ]; then
        "$1" "${XDG_CACHE_HOME:-$HOME/.cache}/muster/hosts-1"
    fi
}

# A home may be read-only, full or mounted noexec, and then the MPI library must move as well.
in_scratch() {
    user=$(id -u)
    for scratch in "${TMPDIR:-/tmp}" /var/tmp /dev/shm; do
        export MUSTER_HOME="$scratch/muster-$user"
        [ "$1" = use_copy ] || mkdir -m 700 "$MUSTER_HOME" 2>/dev/null
        [ ! -L "$MUSTER_HOME" ] && [ -O "$MUSTER_HOME" ] && "$1" "$MUSTER_HOME/cache/hosts-1"
    done
}

# Where others can write, they could have put a file at any path that is known in advance.
become_if_own() {
    [ -O "$1" ] && become_if_same_build "$1"
}

use_copy() {
    become_if_own "$1/muster-$build"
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
    [ "$("$part" "$probe_word" </dev/null)" = "$build" ] ||
        fail "this build of muster does not run there; a release's package needs only glibc 2.28"
    # Over NFS, replacing a good copy would kill the hosts that already run it.
    copy=$1/muster-$build
    ln "$part" "$copy" 2>/dev/null || { [ -O "$copy" ] && is_same_build "$copy"; } ||
        mv -f "$part" "$copy" || fail "cannot keep a copy of muster in $1"
    rm -f "$part"
    trap - EXIT HUP PIPE TERM
    ls -t "$1" | tail -n +9 | while read -r old; do rm -f "$1/$old"; done
    find "$1" -name '.part.*' -mtime +0 -exec rm -f {} + 2>/dev/null
    become "$copy"
}

main() {
    say started
    say started >&2
    # A start-up file may have left the usual tools off it.
    logins_path=$PATH
    PATH=$PATH:/usr/bin:/bin
    [ -z "$controllers_home" ] || export MUSTER_HOME="$controllers_home"
    usual_home=${MUSTER_HOME:-}
    in_home use_copy
    become_if_own "$controllers_binary"
    become_if_same_build "$(command -v muster)"
    in_scratch use_copy
    MUSTER_HOME=$usual_home
    [ -n "$usual_home" ] || unset MUSTER_HOME
    system=$(uname -sm)
    [ "$system" = "Linux $architecture" ] ||
        fail "it is $system, and this muster is for Linux $architecture; leave it out of the list"
    in_home make_copy
    in_scratch make_copy
    fail "no folder there can hold a copy of muster and run it; set MUSTER_HOME to one that can"
}

main
