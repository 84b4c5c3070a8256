"""A supervisor whose store is on Slurm: the batch job that runs its sessions, and the clerk between jobs."""
