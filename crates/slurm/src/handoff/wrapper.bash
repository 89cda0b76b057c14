
# What follows is the same for every step. Its names start with muster_, since any other may be one
# of the job's variables.
set +o posix
umask 077
muster_path=$PATH
PATH=$muster_tools:/usr/bin:/bin:$PATH
muster_record=$muster_store/$muster_job
muster_element=${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
muster_codes=()
muster_problem= muster_timer= muster_scratch= muster_killed=
printf -v muster_started '%(%s)T' -1

# Takes a state, a status, and perhaps a reason.
muster_note() {
    local note=$muster_record/$muster_token.$muster_step$muster_element
    local ended=- reason=${3:--}
    [[ $1 == running ]] || printf -v ended '%(%s)T' -1
    echo "1 $1 $2 $muster_started $ended $SLURM_JOB_NODELIST ${reason//$'\n'/ }" > "$note.new" &&
        mv -f "$note.new" "$note"
} 2> /dev/null

muster_fail() {
    echo "error: job $muster_job $1" >&2
    muster_note failed 125 "$1"
    exit 125
}

# Prints the state, the exit code and the reason of one of Slurm's jobs.
muster_ask() (
    unset "${!SQUEUE_@}"
    squeue --noheader --states=all --jobs="$1" --Format=State:40,exit_code:40,Reason:40
) 2> /dev/null

# Finds the code of step $1, which is Slurm's job $2. Fails unless the step's note gave it.
muster_learn() {
    local noted= state= code= reason=
    read -r _ noted code _ < "$muster_record/$muster_token.$1"
    case $noted in
        finished | failed | out-of-memory) muster_codes[$1]=${code/-/125}; return ;;
        timed-out) muster_codes[$1]=124; return ;;
        lost) muster_codes[$1]=125; return ;;
        cancelled) muster_codes[$1]=1001; return ;;
        not-run) muster_codes[$1]=1002; return ;;
    esac
    read -r state code reason <<< "$(muster_ask "$2")"
    [[ $state ]] || IFS='|' read -r state code reason <<< "$(
        sacct --noheader --allocations --parsable2 --jobs="$2" --format=State,ExitCode,Reason)"
    case $code in
        '' | *[!0-9:]*) code=125 ;;
        *:0) code=${code%:*} ;;
        *:*) code=$((128 + ${code#*:})) ;;
        *) code=$((code & 127 ? 128 + (code & 127) : code >> 8)) ;;
    esac
    case $state/$reason in
        COMPLETED/*) muster_codes[$1]=0 ;;
        FAILED/* | OUT_OF_MEMORY/*) muster_codes[$1]=$((code ? code : 125)) ;;
        TIMEOUT/* | DEADLINE/*) muster_codes[$1]=124 ;;
        NODE_FAIL/* | BOOT_FAIL/* | PREEMPTED/*) muster_codes[$1]=125 ;;
        CANCELLED*/DependencyNeverSatisfied) muster_codes[$1]=1002 ;;
        CANCELLED*) muster_codes[$1]=1001 ;;
        # Slurm has forgotten it. Had it started, it would have left a note beside job.json.
        /) if [[ $noted ]]; then muster_codes[$1]=125
           elif [[ -e $muster_record/job.json ]]; then muster_codes[$1]=1001; fi ;;
    esac
    return 1
} 2> /dev/null

# Whether the code of step $1 is known, and does not compare by $2 with $3.
muster_denies() {
    [[ ${muster_codes[$1]} ]] && ! ((muster_codes[$1] $2 $3))
}

muster_require() {
    local step
    for step; do
        [[ ${muster_codes[step]} ]] ||
            muster_problem="cannot tell how its step $step ended: Slurm has forgotten, and this node does not see $muster_record"
    done
    return 0
}

# Takes ulimit's flag, and the hard and soft limits. The node's own hard limit cannot be raised.
muster_limit() {
    ulimit "$1" "$2"
    ulimit -S "$1" "$3" || ulimit -S "$1" hard
} 2> /dev/null

# Whether Slurm is ending the job. That is noted at once, since SIGKILL may follow.
muster_is_killed() {
    local state= reason=
    [[ $muster_killed ]] && return
    read -r state _ reason <<< "$(muster_ask "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}$muster_element")"
    case $state/$reason in
        / | RUNNING/*) return 1 ;;
        */TimeLimit) muster_killed=timed-out ;;
        */NodeDown | */Preempted) muster_killed=lost ;;
        *) muster_killed=cancelled ;;
    esac
    muster_note $muster_killed -
}

muster_pass_on() {
    local child
    [[ ! -e $muster_scratch/status ]] && read -r child < "$muster_scratch/pid" && kill -s "$1" "$child"
} 2> /dev/null

# A job that is started again adds to its files.
muster_empty() {
    [[ -z $1 || $SLURM_RESTART_COUNT ]] || : > "$1" || muster_fail "cannot write to $1"
}

muster_list_nodes() {
    local counts=() names=() count name repeats
    IFS=, read -r -a names <<< "$SLURM_TASKS_PER_NODE"
    for count in "${names[@]}"; do
        repeats=1
        [[ $count == *x* ]] && repeats=${count//*x/} repeats=${repeats%?}
        while ((repeats--)); do counts+=("${count%%[^0-9]*}"); done
    done
    mapfile -t names <<< "$(scontrol show hostnames "$SLURM_JOB_NODELIST")"
    for name in "${!names[@]}"; do
        for ((count = counts[name]; count > 0; count--)); do echo "${names[name]}"; done
    done
}

{ mkdir -p "$muster_record" && : > "$muster_record/$muster_token.shared"; } 2> /dev/null
if ! muster_guard; then
    muster_started=- SLURM_JOB_NODELIST=-
    muster_note not-run -
    exit 125
fi
muster_note running -

umask "$muster_mask"
[[ -z $muster_folder ]] || cd -- "$muster_folder" || muster_fail "cannot enter $muster_folder"
muster_empty "$muster_error"
[[ -z $muster_error ]] || exec 2>> "$muster_error"
muster_empty "$muster_output"
[[ -z $muster_output ]] || exec >> "$muster_output"
[[ -z $muster_input ]] || exec < "$muster_input" || muster_fail "cannot read $muster_input"
[[ -z $muster_problem ]] || muster_fail "$muster_problem"
umask 077

trap 'kill -s KILL $muster_timer 2> /dev/null; rm -rf "$muster_scratch"' EXIT
muster_scratch=$(mktemp -d 2> /dev/null || mktemp -d -p /tmp) || muster_fail "cannot make a temporary folder"
muster_list_nodes > "$muster_scratch/hosts"
mapfile -t muster_hosts < "$muster_scratch/hosts"
export LOADL_HOSTFILE=$muster_scratch/hosts LOADL_TOTAL_TASKS=${#muster_hosts[@]} LOADL_PID=$$
export LOADL_STEP_OWNER=$SLURM_JOB_USER LOADL_STEP_CLASS=$SLURM_JOB_PARTITION
export LOADL_STEP_COMMAND=$muster_scratch/script LOADL_PROCESSOR_LIST="${muster_hosts[*]}"
# LoadLeveler too leaves out a long list, which would not fit in a variable.
((LOADL_TOTAL_TASKS <= 1024)) || unset LOADL_PROCESSOR_LIST

if [[ $muster_soft_seconds ]] && mkfifo "$muster_scratch/silence"; then
    (
        trap '' HUP USR1 USR2
        read -r -t "$muster_soft_seconds" <> "$muster_scratch/silence"
        kill -s XCPU -- -$$
    ) &
    muster_timer=$!
    disown
fi

# Slurm sends some signals to this shell alone, but to all processes when it ends the job.
muster_signals=(HUP INT QUIT USR1 USR2 ALRM URG)
for muster_signal in "${muster_signals[@]}"; do
    trap "muster_pass_on $muster_signal" $muster_signal
done
trap : XCPU
trap 'muster_is_killed || muster_pass_on TERM' TERM

# A signal can make `wait` lose a status, so a second shell runs the job in its foreground.
(
    trap : "${muster_signals[@]}" XCPU TERM
    (
        echo $BASHPID > "$muster_scratch/pid"
        exec 2>&3 3>&-
        PATH=$muster_path
        muster_start
    )
    echo $? > "$muster_scratch/status"
) <&0 3>&2 2> /dev/null &
muster_keeper=$!
while kill -0 $muster_keeper; do wait $muster_keeper; done 2> /dev/null
read -r muster_status 2> /dev/null < "$muster_scratch/status" || muster_status=125

# The job's own processes may get Slurm's signal before this one does.
((muster_status > 128)) && muster_is_killed
muster_state=failed
((muster_status == 0)) && muster_state=finished
muster_note "${muster_killed:-$muster_state}" $muster_status
exit $muster_status
