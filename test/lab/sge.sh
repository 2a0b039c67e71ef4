#!/usr/bin/env bash
# Adds real Grid Engine to a lab that is up. It ends with the lab.
# Queues: all.q, and short.q for jobs of up to 10 minutes. Parallel environments: smp, and spread with one slot a node.
set -euo pipefail
NODES=(node1 node2 node3)
on() { "$(dirname "$0")/lab.sh" exec "$@"; }

! on login test -e /run/lab/sge || exit 0
on login mkdir -p /run/lab/sge/{cell/common,spool/{qmaster/job_scripts,execd,spooldb}}
for host in login "${NODES[@]}"; do
  on "$host" mount --bind /run/lab/sge/cell /var/lib/gridengine/default
  on "$host" mount --bind /run/lab/sge/spool /var/spool/gridengine
done

on login bash -eu -s "${NODES[@]}" <<'END' >/dev/null
cd /var/lib/gridengine/default/common
sed 's/^admin_user.*/admin_user none/' /usr/share/gridengine/default-bootstrap >bootstrap
echo login >act_qmaster
/usr/share/gridengine/scripts/init_cluster /var/lib/gridengine default /var/spool/gridengine/spooldb root
sge_qmaster
until qconf -sh 2>/dev/null; do ((SECONDS < 30)); sleep 0.1; done
cd /tmp

apply() { # OPTION FILE [KEY VALUE]...: takes a configuration on stdin, and loads it with those keys changed
  local option=$1 file=$2; shift 2
  cat >"$file"
  while (($#)); do sed -i -E "s|^$1\s.*|$1 $2|" "$file"; shift 2; done
  qconf "$option" "$file" 2>&1
}
export SGE_SINGLE_LINE=1
qconf -as login 2>&1
qconf -sconf | apply -Mconf global reporting_params 'accounting=true flush_time=00:00:01'
qconf -ssconf | apply -Msconf scheduling schedule_interval 0:0:1 schedd_job_info true
{ qconf -sc; echo 'gpu gpu INT <= YES YES 0 0'; } | apply -Mc complex
for pe in 'smp $pe_slots' 'spread 1'; do
  printf '%s\n' "pe_name ${pe% *}" "allocation_rule ${pe#* }" 'slots 99' 'control_slaves TRUE' \
    {user_lists,xuser_lists,start_proc_args,stop_proc_args,qsort_args}' NONE' \
    'job_is_first_task TRUE' 'urgency_slots min' 'accounting_summary FALSE' | apply -Ap pe
done
for node; do qconf -ah "$node" 2>&1; done
for queue in 'all.q INFINITY' 'short.q 00:10:00'; do
  qconf -sq | apply -Aq queue qname "${queue% *}" h_rt "${queue#* }" hostlist "$*" slots 4 \
    load_thresholds NONE pe_list 'smp spread' shell /bin/sh
done
for node; do qconf -mattr exechost complex_values gpu=2 "$node" 2>&1; done
END
for node in "${NODES[@]}"; do on "$node" sge_execd; done
