#!/bin/bash
# spread.sh SYSTEM NODES COMMAND...: runs a command once on each node of a job, with MUSTER_NODE counting them.
# pbsdsh, qrsh and blaunch cannot be trusted with variables or quoting, so the command travels in a file.

system=$1 wanted=$2
shift 2
script=$MUSTER_RUN/scripts/node.$MUSTER_JOB.sh
(
  umask 077
  declare -p "${!MUSTER_@}" "${!UCX_@}" "${!DASK_@}"
  # shellcheck disable=SC2016 # for the node to expand
  printf 'export MUSTER_NODE=$1\nexec%s >>"$MUSTER_LOG" 2>&1\n' "$(printf ' %q' "$@")"
) >"$script" && chmod 600 "$script" || exit

slots() {
  case $system in
    pbs) cat "$PBS_NODEFILE" ;;
    sge) cut -d ' ' -f 1 "$PE_HOSTFILE" ;;
    lsf) xargs -n 2 <<<"$LSB_MCPU_HOSTS" | cut -d ' ' -f 1 ;;
  esac
}

start_on() { # SLOT HOST RANK. Like rsh, qrsh and blaunch go through a shell.
  case $system in
    pbs) pbsdsh -n "$1" -- /bin/bash "$script" "$3" ;;
    sge) qrsh -inherit -nostdin "$2" /bin/bash "$(printf %q "$script")" "$3" ;;
    lsf) blaunch "$2" /bin/bash "$(printf %q "$script")" "$3" ;;
  esac
}

mapfile -t nodes < <(slots | awk '!seen[$1]++ { print NR - 1, $1 }')
if ((${#nodes[@]} < wanted)); then
  echo "muster: this job needs $wanted distinct nodes, but was given ${#nodes[@]}" >&2
  exit 1
fi

trap : TERM INT USR2
bash "$script" 0 &
for ((rank = 1; rank < wanted; rank++)); do
  read -r slot host <<<"${nodes[rank]}"
  {
    start_on "$slot" "$host" "$rank" </dev/null
    # If the launcher never reached the node, nothing else would say that its workers are not coming.
    event=$MUSTER_RUN/events/node.$MUSTER_JOB.$rank
    [[ -e $event.start || -e $event.exit ]] || {
      echo "muster: $system could not start a process on $host" >&2
      printf '{"at":%s,"status":1}' "$(date +%s)" >"$event.exit"
    }
  } &
done
until wait; do :; done
