"""Reading the usual `mcpServers` JSON."""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from attobarn.agent.project import Warn, project_paths
from attobarn.errors import UsageError
from attobarn.files import load
from attobarn.models import settings

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")

Allow = Callable[[str], bool]


class Server(BaseModel):
    """Other clients' keys are allowed, since one file serves them all."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        return self

    def describe(self) -> str:
        """As it is written, so that no key is shown."""
        if self.url:
            return " ".join([self.url, *(f"[{k}: {v}]" for k, v in self.headers.items())])
        env = [f"{name}={shlex.quote(value)}" for name, value in self.env.items()]
        return " ".join(["cd", self.cwd, "&&", *env, shlex.join([self.command, *self.args])])

    def expanded(self) -> Self:
        """With ${NAME} and ${NAME:-default} filled in."""
        variables = settings.variables()

        def value(match: re.Match[str]) -> str:
            if (found := variables.get(match[1]) or match[2]) is None:
                raise UsageError(f"The variable {match[1]} is not set.")
            return found

        def fill(text: str) -> str:
            return VARIABLE.sub(value, text)

        update: dict[str, object] = {"url": fill(self.url), "args": list(map(fill, self.args))}
        update["command"] = os.path.expanduser(fill(self.command))  # noqa: PTH111
        update["env"] = {name: fill(text) for name, text in self.env.items()}
        update["headers"] = {name: fill(text) for name, text in self.headers.items()}
        return self.model_copy(update=update)


class _File(BaseModel):
    servers: dict[str, Server] = Field(alias="mcpServers")


def configured_servers(cwd: Path, allow: Allow, warn: Warn) -> dict[str, Server]:
    """The project's servers that `allow` admits, and the user's. The nearest file wins a clash."""
    own = settings.config_folder() / "mcp.json"
    servers: dict[str, Server] = {}
    for path in [*project_paths(cwd, ".mcp.json", warn), *filter(Path.exists, [own])]:
        try:
            listed = load(path, _File).servers
        except UsageError as error:
            warn(f"MCP servers are left out. {error}")
            continue
        for name, server in listed.items():
            if name in servers or server.disabled:
                continue
            server.cwd = str((cwd if path == own else path.parent) / server.cwd)
            question = f"Use the MCP server {name!r} of {path}:\n{server.describe()}"
            if path == own or allow(question):
                servers[name] = server
            else:
                warn(f"The MCP server {name!r} of {path} was not approved, so it is left out.")
    return servers
