"""A shell whose folder, variables and functions last, though each command is a new process.

So a time-out or Ctrl-C ends all that a command started, and loses nothing from before it.
"""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from attobarn.agent.tools.environment import (
    MARK,
    SECRET,
    agent_environment,
    secret_names,
    secret_values,
)
from attobarn.files import write_atomic
from attobarn.models.settings import SHORTEST_KEY
from attobarn.sandbox.process import CappedOutput, Outcome
from attobarn.sandbox.runner import Runner

MAX_STATE_BYTES = 16 * 2**20
ENTRY = "#attobarn keeps "
# A set-up script may export keys, so those are not kept. Nor are bash's own variables.
SCRIPT = r"""
__keep() {{
  local __status=$? __name IFS=$' \t\n'
  __kept=1; set +euxv; umask 077; shopt -u nocasematch
  {{
    for __name in $(compgen -v); do
      [[ $__name =~ {own} || ${{__name^^}} =~ {secret} ]] ||
        {{ echo "{entry}$__name"; declare -p "$__name"; }}
    done
    for __name in $(compgen -A function); do echo "{entry}$__name"; declare -pf -- "$__name"; done
    for __name in $(compgen -a); do echo "{entry}$__name"; alias -- "$__name"; done
  }} >| {store}/next && command -p mv -f {store}/next {store}/state
  printf %s "$PWD" >| {store}/folder
  return $__status
}} 2>/dev/null
if [ -f {store}/state ]; then
  for __name in $(compgen -e); do [[ $__name =~ {own} ]] || unset "$__name"; done
  shopt -s extglob; unset -f $(compgen -A function -X __keep); . {store}/state
fi 2>/dev/null
export {mark}=1; shopt -s expand_aliases
__before=$OLDPWD; cd -- {folder} 2>/dev/null || {{
  printf %s "$PWD" >| {store}/folder
  echo "Not run: the current folder is gone. The next command starts in $PWD."; exit 1
}}
OLDPWD=$__before; trap '{{ [ "${{__kept-}}" ] || __keep; }} 2>/dev/null' EXIT
"""
OWN = (
    "^(_|__(status|name|before|kept)|BASH(|_[A-DF-Z].*|_EXEC.*|OPTS|PID)|SHELLOPTS|SHLVL|PWD|IFS|"
    "E?UID|PPID|GROUPS|S?RANDOM|SECONDS|EPOCH.*|LINENO|FUNCNAME|PIPESTATUS|DIRSTACK|HISTCMD|OPTIND)$"
)


class LastingShell(Runner):
    def __init__(self, runner: Runner, start: str, store: Path, seen_as: str) -> None:
        """`runner` begins in `start`, and can write to the host's folder `store` at `seen_as`."""
        self.folder = start
        self._runner = runner
        self._store = store
        self._seen_as = seen_as

    def _run(
        self, command: str, output: CappedOutput, stdin: bytes, timeout: float | None
    ) -> Outcome:
        secret = secret_names() | (os.environ.keys() - agent_environment().keys())
        names = "|".join(name.upper() for name in secret if name.isidentifier())
        setup = SCRIPT.format(
            store=shlex.quote(self._seen_as),
            folder=shlex.quote(self.folder),
            mark=MARK,
            entry=ENTRY,
            own=OWN,
            secret=f"{SECRET.pattern}|^({names})$",
        )
        write_atomic(self._store / "setup", os.fsencode(setup), mode=0o600)
        # On one line, so that bash's messages count only the command's own.
        quoted = shlex.quote(command).replace("\n", r"'$'\n''")
        # The command may replace the trap, which is there for an `exit`.
        script = f". {shlex.quote(self._seen_as)}/setup; eval {quoted}; {{ __keep; }} 2>/dev/null"
        outcome = self._runner._run(script, output, stdin, timeout)
        if (folder := os.fsdecode(self._kept("folder"))).startswith("/"):
            self.folder = folder
        if names := ", ".join(self._drop_secrets()):
            output.write(os.fsencode(f"\n[Not kept, for holding a key or a password: {names}]\n"))
        return outcome

    def _drop_secrets(self) -> list[str]:
        """A key may also stand under a name of the user's own. That goes whole, and is named."""
        given = agent_environment().values()
        # A short one may be a plain word, such as part of a path, and so must be the whole value.
        secrets = [
            os.fsencode(value if len(value) >= SHORTEST_KEY else f'="{value}"')
            for value in secret_values()
            if not any(value in each for each in given)
        ]
        entries = self._kept("state").split(ENTRY.encode())
        dropped = [entry for entry in entries if any(secret in entry for secret in secrets)]
        if dropped:
            rest = ENTRY.encode().join(entry for entry in entries if entry not in dropped)
            write_atomic(self._store / "state", rest, mode=0o600)
        return [os.fsdecode(entry.partition(b"\n")[0]) for entry in dropped]

    def _kept(self, name: str) -> bytes:
        """A confined command could leave a pipe here, or a link to one of the user's files."""
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with suppress(OSError), os.fdopen(os.open(self._store / name, flags), "rb") as file:
            return file.read(MAX_STATE_BYTES) or b""
        return b""
