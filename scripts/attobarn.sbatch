#!/bin/sh
# An analysis' controller as a Slurm job. Its arguments are those of `attobarn analysis`:
#
#     sbatch --account=... scripts/attobarn.sbatch run --example higgs
#     sbatch --account=... scripts/attobarn.sbatch resume -n higgs
#
# Options before the script's name override these. Those of the steps' jobs are in the profile.
#SBATCH --job-name=attobarn
#SBATCH --time=12:00:00
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=4000
#SBATCH --output=attobarn-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue

# The profile is then slurm unless one is named, and the job requeues itself before its time is up.
export ATTOBARN_BATCH=1
export PYTHONDONTWRITEBYTECODE=
[ $# -gt 0 ] || set -- run --example zprime

# pixi is not called: compute nodes may have no network, and installs race on shared file systems.
environment=$PWD/.pixi/envs/default/bin
if [ -x "$environment/attobarn" ]; then
    PATH=$environment:$PATH
    exec python -m attobarn analysis "$@"
elif command -v attobarn >/dev/null; then
    exec attobarn analysis "$@"
fi
echo "attobarn is not installed. Run 'scripts/pixi install' in its folder, and submit from there." >&2
exit 2
