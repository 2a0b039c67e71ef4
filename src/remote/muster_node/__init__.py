"""What runs inside a job: the node launcher, and the preloads of scheduler and workers."""
