clusters:
  demo:
    backend: local
    workers:
      cpu: { jobs: 2, cores: 2, memory: 2GB }
