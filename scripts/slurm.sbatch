#!/bin/bash
# Runs a job file under Slurm, and requeues itself until the jobs are done. See docs/batch.md.
#
#   BERTH_JOB_FILE=jobs.toml BERTH_OUT=exp1 sbatch --nodes=4 --gpus-per-node=8 slurm.sbatch
#
#SBATCH --job-name=berth
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# Load here the modules that berth and the jobs need.

berth=${BERTH_PROGRAM:-berth}
job_file=${BERTH_JOB_FILE:-jobs.toml}
out=${BERTH_OUT:-runs/slurm-$SLURM_JOB_ID}
read -ra options <<< "${BERTH_OPTIONS:-}"
read -ra launcher <<< "${BERTH_LAUNCHER:-mpirun}"

# In the background, or this shell would hear no signal until it had ended.
"${launcher[@]}" "$berth" "${BERTH_COMMAND:-run}" "$job_file" --out "$out" --resume "${options[@]}" &
launched=$!
cancelled=
# Not by a signal, which srun may hand to the jobs' processes too, and so kill them unsaved.
trap '"$berth" cancel "$out" --drain || kill -USR1 "$launched"' USR1 USR2
trap 'cancelled=yes' TERM INT
while kill -0 "$launched" 2> /dev/null; do wait "$launched"; done
wait "$launched"
status=$?
[[ $status == 75 && -z $cancelled ]] || exit "$status"

# By its plain id, one task of an array would stand for them all.
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
advice=$("$berth" status "$out" --should-requeue "${BERTH_MOST_LEGS:-50}")
echo "Requeue? $advice"
# scancel may reach berth before it reaches this shell.
if [[ $advice == yes* && $(squeue -h -j "$job" -o %T) == RUNNING ]]; then
    scontrol requeue "$job"
fi
exit 75
