#!/bin/bash
# Lists where Dask would find its settings in this shell, weakest first: `file PATH` and
# `variable NAME=VALUE`, each ended by a NUL. It starts no Python, for the reason in survey.sh.
shopt -s nullglob dotglob
export LC_ALL=C # Dask sorts names by code point

python=$(type -P python || type -P python3)
for place in "${DASK_ROOT_CONFIG:-/etc/dask}" "${python%/bin/*}/etc/dask" ~/.config/dask ${DASK_CONFIG:+"$DASK_CONFIG"}; do
  [[ -f $place && -r $place ]] && printf 'file %s\0' "$place"
  for file in "$place"/*; do
    [[ $file =~ \.([Yy][Aa]?[Mm][Ll]|[Jj][Ss][Oo][Nn])$ && -f $file && -r $file ]] && printf 'file %s\0' "$file"
  done
done

for name in "${!DASK_JOBQUEUE__@}"; do printf 'variable %s=%s\0' "$name" "${!name}"; done
