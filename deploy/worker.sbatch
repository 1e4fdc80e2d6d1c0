#!/usr/bin/env bash
# Lends one GPU to a Ray cluster: sbatch --array=1-4 deploy/worker.sbatch HEAD:6379, from the repository's root.
#SBATCH --job-name=yolotune --nodes=1 --gpus=1 --cpus-per-task=8 --mem=32G --time=12:00:00
# Three minutes before the end, so that trials store their checkpoints.
#SBATCH --signal=B:TERM@180
set -euo pipefail

export YOLOTUNE_CACHE="${YOLOTUNE_CACHE:-${TMPDIR:-/tmp}/yolotune-$UID}"
# Several allocations may share a machine, so no port is fixed.
exec deploy/ray-node --address="${1:?give the head as HOST:6379}" \
    --num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="${SLURM_GPUS_ON_NODE:-0}" \
    --dashboard-agent-listen-port=0 --min-worker-port=0 --max-worker-port=0
