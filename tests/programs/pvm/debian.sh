#!/bin/sh
# One use of Debian's pvm-examples, within one virtual machine: debian.sh NAME CONSOLE
# What the programs that start here print goes to the file `printed`, so that it stays apart from their children's.
console=$2
exec > printed 2>&1

run() {
    "$@"
    echo "$1 ended with $?"
}

# The server's lines come after all its clients'.
serve() {
    mailbox=$1
    shift
    run "$@" > served 2>&1 &
    "$console" await "$mailbox"
}

case $1 in
hello.pvm | master1 | fmaster1 | fgexample | hitc | timing | inheritb | tjf | tjl | tst) run "$1" ;;
ge | gexamp | gs.pvm | thb) run "$1" 4 ;;
joinleave) run joinleave 300 ;;
inherita) run inherita inherit1 && run inherita inherit3 ;;
spmd | fspmd) run "$1" && "$console" spawn 4 "$1" ;;
gexample) printf '20\n3\n' | run gexample ;;
gexample-spawned | fgexample-spawned) "$console" spawn 2 "${1%-*}" ;;
trsg | frsg) printf '4\n5\n' | run "$1" ;;
?bwtest) "$console" spawn 2 "$1" ;;
task0)
    serve shop task0 shop
    run gmbi
    run task1 shop
    run task1 absent
    run rme shop 0
    run task_end shop 0
    wait
    cat served
    ;;
lmbi)
    run lmbi 3 po e
    run gmbi lmbi1
    run rme "$(gmbi lmbi1 | sed -n 's/.*class name: <\(.*\)>/\1/p')" 0
    run gmbi lmbi1
    run gmbi absent
    ;;
mhf_server)
    serve mhf_server mhf_server
    # Loads a handler of strings for tag 20 and one of numbers for 21, calls both, and stops the server.
    printf '%s\n' 1 20 0 1  1 21 0 6  4 20 0 1 hello  4 21 0 6 42  9 | run mhf_tickle
    wait
    cat served
    ;;
*) exit 2 ;;
esac
