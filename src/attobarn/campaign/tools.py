"""What an agent can do in a cycle. None of it writes a result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, FiniteFloat

from attobarn.agent.output import read_shortened
from attobarn.agent.tools.base import Tool, ToolError, ToolResult, tool
from attobarn.agent.tools.shell import SPILL_TARGET, sandbox_tools
from attobarn.campaign import wording
from attobarn.campaign.backends.base import job_folder
from attobarn.campaign.claims import Chains, Slot
from attobarn.campaign.keeper import Keeper
from attobarn.campaign.queries import Queries
from attobarn.campaign.task import plain
from attobarn.errors import AttobarnError
from attobarn.files import Strict
from attobarn.sandbox import Mount, Sandbox
from attobarn.sandbox.images import build_image

Prose = Annotated[str, Field(min_length=1, max_length=3000)]
PREDICTION = Field(max_length=1000, description="The outcome that you expect, and why.")
EXPECTED = Field(description="The value that you expect of the campaign's objective.")


@dataclass
class Bench:
    keeper: Keeper
    ended: Callable[[], list[Slot]]
    post: Callable[[str, bool], None]
    refused: Callable[[str], None]
    cycle: int = 0

    def tools(self) -> list[Tool]:
        task = self.keeper.task
        tools = [self._submitter("submit_job", task.arguments, task.names["JOB_DESC"])]
        if task.local_arguments:
            tools += [
                self._submitter("submit_local", task.local_arguments, task.names["LOCAL_DESC"])
            ]
        tools += [tool(self.get_completed_jobs), tool(self.release_claim), tool(self.notify)]
        tools += [tool(self.check_backend), tool(self.read_log), tool(self.end_cycle)]
        return [*tools, *Queries(self.keeper.campaign).tools()]

    def _submitter(self, name: str, schema: type[Strict], description: str) -> Tool:
        def submit(args: Any, prediction: str, expected: float | None = None) -> str:
            try:
                slot = self.keeper.submit(
                    plain(args),
                    comparator=name == "submit_local",
                    prediction=prediction,
                    expected=expected,
                    run=self.keeper.run.meta.id,
                    cycle=self.cycle,
                )
            except AttobarnError as error:
                self.refused(str(error))
                raise ToolError(f"Not submitted: {error}") from None
            assert slot.job
            sent = "Submitted" if slot.handle else "Claimed; it is sent once the system answers"
            return f"{sent}: key {slot.key}, bucket {slot.job.bucket or 'none'}, job {slot.job.id}"

        submit.__name__, submit.__doc__ = name, description.strip() or "Run one job."
        submit.__annotations__ = {
            "args": schema,
            "prediction": Annotated[str, PREDICTION],
            "expected": Annotated[FiniteFloat | None, EXPECTED],
        }
        return tool(submit)

    def get_completed_jobs(self) -> str:
        """Your jobs that have ended during this cycle. To wait for more, end the cycle."""
        lines = [
            f"{wording.line(s.key, 200)}: predicted {wording.prediction(s, 200)}; "
            f"outcome {wording.outcome(s)}"
            for s in self.ended()
        ]
        return "\n".join([*lines, f"{len(self.keeper.held)} pending."])

    def release_claim(self, key: str) -> str:
        """Cancel a job of yours, so that its key is free again."""
        try:
            doubt = self.keeper.cancel(key)
        except AttobarnError as error:
            raise ToolError(f"Not released: {error}") from None
        if doubt:
            return f"Released: the key is free. The job may still run, unheeded. {doubt}"
        return "Cancelled. The key is free as soon as the job has ended."

    def notify(
        self,
        message: Prose,
        blocking: Annotated[bool, Field(description="You cannot go on without help.")] = False,
    ) -> str:
        """Tell the researchers of a milestone or a problem. Use it sparingly."""
        self.post(message, blocking)
        return "Sent."

    def check_backend(self) -> str:
        """Whether your system can take jobs now."""
        try:
            self.keeper.backend(self.keeper.run.meta.system).check()
        except AttobarnError as error:
            return f"It cannot: {error}"
        return "It can."

    def read_log(self, key: str) -> str:
        """What the latest job for a key printed."""
        campaign = self.keeper.campaign
        head = Chains(campaign.site).head(key)
        if not (head and head.job and (log := job_folder(campaign, head.job) / "log").exists()):
            raise ToolError("There is no log for that key here.")
        return read_shortened(log, 8000)[0] or "The job printed nothing."

    def end_cycle(
        self,
        observation: Annotated[Prose, Field(description="What the results so far show.")],
        conclusion: Annotated[Prose, Field(description="What held of the predictions, and why.")],
        hypothesis: Annotated[Prose, Field(description="What the next jobs test.")],
        logbook: Annotated[
            str, Field(min_length=1, max_length=300, description="One terse line for later runs.")
        ],
        finished: Annotated[bool, Field(description="The brief is met: end this run.")] = False,
    ) -> ToolResult:
        """Write this cycle up in the journal, and wait."""
        written = {"observation": observation, "conclusion": conclusion, "hypothesis": hypothesis}
        return ToolResult("Recorded.", final=written | {"logbook": logbook, "finished": finished})


def shell_tools(keeper: Keeper, images: bool) -> list[Tool]:
    """bash and the file tools, in a container where the shared folder is read-only."""
    own = keeper.run.folder
    (own / "work").mkdir()
    mounts = [
        Mount(own / "work", "/job/work", writable=True),
        Mount(own / "output", SPILL_TARGET),
        Mount(own / "inputs", "/job/campaign"),
        Mount(keeper.campaign.shared, "/job/shared"),
    ]
    sandbox = Sandbox(build_image("tools"), mounts, sparing=True)
    return sandbox_tools(sandbox, spill=own / "output", images=images)
