#!/bin/sh
# Runs a command as `host1`, in namespaces that reach no network and vanish with it.
#   apart.sh FOLDER plain COMMAND...
#   apart.sh FOLDER pvmd COMMAND...    beside a daemon of real PVM, whose log is left in FOLDER/log
set -eu
if [ $$ != 1 ]; then
    exec unshare --map-root-user --net --uts --pid --fork --kill-child --mount-proc sh "$0" "$@"
fi
folder=$1 kind=$2
shift 2
export PATH="$PATH:/usr/sbin"
hostname host1
ip link set lo up
# PVM refuses a host whose name leads to 127.0.0.1.
ip address add 10.77.0.1/32 dev lo
printf '127.0.0.1 localhost\n10.77.0.1 host1\n' > "$folder/hosts"
mount --bind "$folder/hosts" /etc/hosts
if [ "$kind" = plain ]; then
    "$@"
    exit
fi

# The daemon's socket needs a short path.
mount -t tmpfs none /dev/shm
export PVM_TMP=/dev/shm PVM_ALLOW_ROOT=1
echo 'host1 ep=/usr/bin' > "$folder/hostfile"
pvmd "$folder/hostfile" > "$folder/socket" < /dev/null &
daemon=$!
until [ -s "$folder/socket" ]; do
    kill -0 $daemon
    sleep 0.01
done
"$@"
# A task has ended, and all its output is in the log, once the daemon has closed its pipe.
pipes() { find /proc/$daemon/fd -lname 'pipe:*' ! -name 2 2> /dev/null | wc -l; }
while [ "$(pipes)" -gt "$(cat /proc/[0-9]*/comm 2> /dev/null | grep -cx pvmgs)" ]; do sleep 0.01; done
cat /dev/shm/pvml.* > "$folder/log"
