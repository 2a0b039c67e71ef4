clusters:
  boost:
    backend: slurm
    host: hpc # an alias from ~/.ssh/config
    setup:
      - conda activate boost # conda create -n boost -c conda-forge dask py-xgboost-cpu
    walltime: 30m
    scheduler: { placement: colocated }
    workers:
      cpu: { nodes: 3, cores: 1, memory: 4GB }
