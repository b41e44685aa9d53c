#!/bin/bash
# sbatch docker/study.slurm CASE OUT
# If the job is cut off, submit it again: a study keeps its finished runs.
#SBATCH --job-name=mechanobio
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=32
#SBATCH --mem-per-cpu=2G
#SBATCH --time=04:00:00
#SBATCH --requeue
set -euo pipefail

image=${MECHANOBIO_IMAGE:-mechanobio.sif}
export MECHANOBIO_CACHE=${MECHANOBIO_CACHE:-$PWD/.mechanobio-cache}

# The image's MPICH finds its peers through SLURM's PMI.
srun --mpi=pmi2 apptainer exec "$image" mechanobio study "$1" --out "$2" --quiet
