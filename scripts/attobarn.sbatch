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
# Slurm stores what a job is given, so only these variables go along, and no key. The job reads keys
# from env_vars.toml. `attobarn analysis run --submit` hands on those of your shell, by a file.
#SBATCH --export=PATH,HOME,USER,LOGNAME,LANG,LC_ALL,TZ,PYTHONPATH,LD_LIBRARY_PATH,CONDA_PREFIX,PIXI_EXE,XDG_CONFIG_HOME,XDG_CACHE_HOME,XDG_DATA_HOME,XDG_STATE_HOME,ATTOBARN_CACHE,ATTOBARN_APPTAINER,ATTOBARN_INSPIRE,ATTOBARN_AGENT,ATTOBARN_TRUST,APPTAINER_CACHEDIR,APPTAINER_TMPDIR,SCRATCH,HEP_INDEX_ROOT,HEP_INDEX_CACHE,HEP_INDEX_CONFIG,HEP_INDEX_CATALOG,http_proxy,https_proxy,no_proxy,all_proxy,HTTP_PROXY,HTTPS_PROXY,NO_PROXY,ALL_PROXY,SSL_CERT_FILE,SSL_CERT_DIR,REQUESTS_CA_BUNDLE,X509_USER_PROXY,X509_CERT_DIR,BEARER_TOKEN_FILE,SBATCH_ACCOUNT,SBATCH_PARTITION,SBATCH_QOS,CBORG_BASE_URL,AMSC_BASE_URL,OPENAI_BASE_URL,GEMINI_BASE_URL,OLLAMA_BASE_URL,ANTHROPIC_BASE_URL,ANTHROPIC_API_BASE,OLLAMA_API_BASE,AZURE_BASE_URL,AZURE_API_BASE,AZURE_OPENAI_ENDPOINT,AZURE_API_VERSION,HOSTED_VLLM_BASE_URL,HOSTED_VLLM_API_BASE,LITELLM_PROXY_BASE_URL,LITELLM_PROXY_API_BASE,LM_STUDIO_BASE_URL,LM_STUDIO_API_BASE,OLLAMA_CHAT_BASE_URL,OLLAMA_CHAT_API_BASE,AWS_PROFILE,AWS_REGION,AWS_REGION_NAME,GOOGLE_APPLICATION_CREDENTIALS,VERTEXAI_PROJECT,VERTEXAI_LOCATION

# The profile is then slurm unless one is named, and the job requeues itself before its time is up.
export ATTOBARN_BATCH=1
export SLURM_EXPORT_ENV=ALL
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
