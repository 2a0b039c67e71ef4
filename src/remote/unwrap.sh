#!/bin/bash
# unwrap.sh FILE INDEX: runs the script that an HTCondor submit description carries in its comments.

# HTCondor leaves these unset, or points HOME at the job's scratch folder.
unset HOME
export HOME=~ PATH=${PATH:-/usr/bin:/bin}
exec bash <(sed -n 's/^#| //p' "$1") "$2"
