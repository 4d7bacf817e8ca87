# Steps as HTCondor jobs, on a file system that the pool shares. The controller stays where you
# start it. docs/sites.md explains this, and ../local the other keys. No pool has run it yet.
executor: htcondor
jobs: 50
cores: all
local-cores: 4
default-resources:
  # Megabytes and seconds. Both grow when a step is tried again.
  htcondor_request_mem_mb: 4000 * attempt
  # CERN's name. Where it is RequestRuntime, as at DESY, rename it: other pools match no such job.
  classad_MaxRuntime: 21600 * attempt
  # The only variables that a job is given. Keys reach it in a private file.
  getenv: >-
    'PATH,HOME,USER,LOGNAME,LANG,LC_ALL,TZ,PYTHONPATH,LD_LIBRARY_PATH,CONDA_PREFIX,XDG_*_HOME,'
    'ATTOBARN_*,LITELLM_LOCAL_*,*_BASE_URL,*_API_BASE,*_API_VERSION,AZURE_OPENAI_ENDPOINT,'
    'AWS_PROFILE,AWS_REGION*,VERTEXAI_*,GOOGLE_APPLICATION_CREDENTIALS,*_PROXY,SSL_CERT_*,'
    'X509_CERT_DIR,BEARER_TOKEN_FILE'
retries: 2
config: [in_controller=write+check+arbiter, share_reviews=True]

# A pool holds a job that outgrows its memory. After this many seconds it is tried again with more.
htcondor-held-timeout: 120
latency-wait: 60

scheduler: greedy
nolock: true
ignore-incomplete: true
rerun-triggers: [mtime, params]
keep-going: true
quiet: [rules, host]
force-use-threads: true
