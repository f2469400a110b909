#!/usr/bin/env bash
# One shard of a sweep per array task. With your environment active:
#
#   sbatch --array=0-7 experiments/sweep.slurm --config=ff --workdir=runs/seeds --vary seed=0,1,2,3,4,5,6,7
#
# Number the array from 0, with no gaps. To finish what a time limit cut short, submit the same line
# again: finished runs are skipped and the others resume.
#
#SBATCH --job-name=ff_jax
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:TERM@60

# `exec` lets Slurm's SIGTERM reach the sweep, which saves and exits. A pre-empted task is requeued
# and resumes. The shared folder needs a file system that supports flock.
exec "${PYTHON:-python}" -m ff_jax.sweep "$@" --shard="$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
