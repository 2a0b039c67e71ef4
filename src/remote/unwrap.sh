#!/bin/bash
# unwrap.sh FILE INDEX: runs the script that an HTCondor submit description carries in its comments.

# HTCondor leaves these unset, or points HOME at the job's scratch folder.
unset HOME
export HOME=~ PATH=${PATH:-/usr/bin:/bin}

# A node may have a queue of its own, in which our ids are other jobs'.
schedd=$(sed -n 's/^GlobalJobId *= *"\([^#]*\)#.*/\1/p' "${_CONDOR_JOB_AD:-/dev/null}")
[[ -z $schedd ]] || export _CONDOR_SCHEDD_HOST=$schedd

# HTCondor signals only this process, so the script gets a process group that can be told as a whole.
set -m
bash <(sed -n 's/^#| //p' "$1") "$2" &
script=$!
set +m
trap 'kill -TERM -- "-$script"' TERM
while wait "$script"; status=$?; kill -0 "$script" 2>/dev/null; do :; done
exit "$status"
