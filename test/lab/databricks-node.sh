#!/bin/bash
# A Databricks node on a lab host, with a root folder of its own. It runs as PID 1 of its own namespace, so
# every process on it ends when its input does. Each line of input is a bash script in base64, and is
# answered with a line: the exit status, stdout and stderr, the last two in base64.
set -euo pipefail
root=$(mktemp -d)
mount -t tmpfs -o mode=755 root "$root"
cd "$root"
for name in bin sbin lib lib64 usr etc dev sys proc run; do
  if [[ -L /$name ]]; then cp -P "/$name" .; elif [[ -d /$name ]]; then mkdir "$name" && mount --rbind "/$name" "$name"; fi
done
mkdir tmp root local_disk0 databricks
# As in a custom container, this Python is not on PATH. What pip installs stays on the node.
chroot . /run/python/bin/python -m venv --system-site-packages --without-pip /databricks/python

while read -r script; do
  base64 -d <<<"$script" >tmp/script.sh
  status=0
  HOME=/root PATH=/run/lab/bin:$PATH chroot . bash /tmp/script.sh </dev/null >tmp/stdout 2>tmp/stderr || status=$?
  echo "$status $(base64 -w0 tmp/stdout) $(base64 -w0 tmp/stderr)"
  rm tmp/stdout tmp/stderr
done
