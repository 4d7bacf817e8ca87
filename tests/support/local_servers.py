"""Real model servers on loopback: llama.cpp, Ollama and LiteLLM's proxy, with a tiny real model.

`pixi run servers` runs this file, which installs them in the cache.
"""

import json
import os
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from support.waiting import wait_for

from attobarn.resources import cache_folder
from attobarn.sandbox.programs import call, find_pixi, pixi_environment, pixi_project

FOLDER = cache_folder() / "test-servers"
PROGRAMS = FOLDER / ".pixi/envs/default/bin"
OLLAMA = FOLDER / ".pixi/envs/ollama/bin/ollama"
MANIFEST = Path(__file__).with_suffix(".toml")
CONVERTER = Path(__file__).parents[2] / "scripts/tiny_model.py"
MARK = FOLDER / "installed"
PROXY_KEY = "sk-made-up-for-the-proxy-0123456789"


def recipe():
    return MANIFEST.read_text() + CONVERTER.read_text()


def installed():
    return MARK.exists() and MARK.read_text() == recipe()


def install():
    MARK.unlink(missing_ok=True)
    project, env = pixi_project(FOLDER, MANIFEST.read_text()), pixi_environment()
    call("Installing the servers", [find_pixi(), "install", "--all", *project], env)
    call("Making the tiny model", [PROGRAMS / "python", CONVERTER, FOLDER / "model"], env)
    MARK.write_text(recipe())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def serving(argv, home, health, env):
    """Run a server that sees none of the user's variables and files, from when it answers."""

    def ready():
        assert server.poll() is None, log.read_text()
        with suppress(OSError), build_opener(ProxyHandler({})).open(health):
            return True

    log, env = home / "server.log", {"HOME": str(home), "PATH": os.defpath, **env}
    with (
        log.open("w") as output,
        subprocess.Popen(argv, cwd=home, env=env, stdout=output, stderr=output) as server,
    ):
        try:
            wait_for(ready)
            yield
        finally:
            server.terminate()  # Killed, Ollama would leave its runner behind.


@contextmanager
def llama_cpp(home, window):
    """Two slots share the context, so a request has half of what `--ctx-size` says."""
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --offline --jinja --threads 1"
    options += f" --parallel 2 --ctx-size {2 * window}"
    argv = [PROGRAMS / "llama-server", "--model", FOLDER / "model/model.gguf", *options.split()]
    with serving(argv, home, f"http://127.0.0.1:{port}/health", {"MKL_NUM_THREADS": "1"}):
        yield f"http://127.0.0.1:{port}/v1"


@contextmanager
def ollama(home, window):
    """It serves the model `tiny`, with this window unless a request asks for another."""
    host = f"127.0.0.1:{free_port()}"
    env = {"HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    env |= {"OLLAMA_MODELS": str(home / "models"), "OLLAMA_CONTEXT_LENGTH": str(window)}
    with serving([OLLAMA, "serve"], home, f"http://{host}", env):
        call("Adding the model", [OLLAMA, "create", "tiny", "-f", FOLDER / "model/Modelfile"], env)
        yield f"http://{host}/v1"


@contextmanager
def litellm_proxy(home, aliases, ollama_root):
    """`aliases` gives each name's `litellm_params`. Some of its calls to Ollama ignore those."""
    config = {
        "model_list": [{"model_name": name, "litellm_params": to} for name, to in aliases.items()],
        "general_settings": {"master_key": PROXY_KEY},
        "router_settings": {"num_retries": 0, "disable_cooldowns": True},
    }
    (home / "config.yaml").write_text(json.dumps(config))
    fetched = "MODEL_COST_MAP ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS POLICY_TEMPLATES"
    env = {f"LITELLM_LOCAL_{name}": "True" for name in fetched.split()}
    env |= {"LITELLM_TELEMETRY_DISABLED": "true", "LITELLM_MODE": "PRODUCTION"}
    env |= {"HF_HUB_OFFLINE": "1", "AWS_EC2_METADATA_DISABLED": "true"}
    env |= {"OLLAMA_API_BASE": ollama_root}
    port = free_port()
    argv = [PROGRAMS / "litellm", *f"--config config.yaml --host 127.0.0.1 --port {port}".split()]
    with serving(argv, home, f"http://127.0.0.1:{port}/health/liveliness", env):
        yield f"http://127.0.0.1:{port}/v1"


if __name__ == "__main__" and not installed():
    install()
