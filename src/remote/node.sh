#!/bin/bash
# Runs on every node of every job: the profile's setup, then the node launcher with these
# arguments. It notes its own start and exit, so that news need not wait for the batch system.

: "${MUSTER_RUN:?}" "${MUSTER_JOB:?}"
export MUSTER_RANK=0
[[ -z $MUSTER_RANK_VARIABLE ]] || MUSTER_RANK=${!MUSTER_RANK_VARIABLE}
muster_host=$(uname -n) # srun hands every node the first one's $HOSTNAME
muster_arguments=("$@")
set -- # sourced scripts, such as conda's activate, would take our arguments for theirs

muster_note() { # EVENT FACTS
  local event=node.$MUSTER_JOB.$MUSTER_RANK.$1 folder=$MUSTER_RUN/events
  printf '{"at":%s,%s}' "$(date +%s)" "$2" >"$folder/.$event" && mv "$folder/.$event" "$folder/$event"
}

muster_is_whole() { # SHELL_TEXT
  [[ $1 != *\\$'\n' && -z $("$BASH" -O extglob -n <<<"$1" 2>&1) ]]
}

if [[ -e $MUSTER_RUN/events/node.$MUSTER_JOB.$MUSTER_RANK.start ]]; then
  echo 'muster: the batch system has started this job again, and its workers cannot be started twice'
  exit 0
fi

trap : TERM INT USR2 # outlive the launcher, which gets the same signal
muster_note start "\"host\":\"$muster_host\",\"pid\":$$" || exit 1
(
  if [[ -e $MUSTER_RUN/events/over ]]; then
    echo 'muster: the cluster has ended, so this job starts nothing'
    exit 0
  fi
  if [[ -e $MUSTER_RUN/events/job.$MUSTER_JOB.end ]]; then
    echo 'muster: this job has been given up, so it starts nothing'
    exit 0
  fi
  cd "${MUSTER_DIRECTORY:-$HOME}" || exit

  # One whole command at a time. `set -e` would miss `typo && more`, and trip inside sourced files.
  muster_command='' muster_rest=${MUSTER_SETUP:+$MUSTER_SETUP$'\n'}
  while [[ -n $muster_rest ]]; do
    muster_command+=${muster_rest%%$'\n'*}$'\n'
    muster_rest=${muster_rest#*$'\n'}
    [[ -z $muster_rest ]] || muster_is_whole "$muster_command" || continue
    trap 'echo "muster: setup failed on $muster_host with status $? at: ${muster_command%?}" >&2' EXIT
    eval "$muster_command" || exit
    trap - EXIT
    muster_command=''
  done </dev/null

  muster_python=${MUSTER_PYTHON:-$(command -v python || echo python3)}
  [[ $muster_python != \~/* ]] || muster_python=$HOME/${muster_python#??}
  if ! command -v -- "$muster_python" >/dev/null; then
    echo "muster: there is no Python at $muster_python on $muster_host" >&2
    exit 127
  fi
  exec -- "$muster_python" "$MUSTER_RUN/runtime/muster_node/__main__.py" "${muster_arguments[@]}"
)
status=$?
muster_note exit "\"status\":$status"
kill -TERM -- "-$$" 2>/dev/null # whatever a killed launcher left in our process group
exit "$status"
