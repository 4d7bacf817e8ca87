"""One agent's run: cycles of the agent loop, and between them a wait that costs no model call."""

import math
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from attobarn.agent.loop import Agent, run_agent
from attobarn.campaign import wording
from attobarn.campaign.background import Background
from attobarn.campaign.budgets import Metered, OutOfBudget
from attobarn.campaign.claims import Slot
from attobarn.campaign.config import Budget
from attobarn.campaign.folder import VIEWS, Campaign
from attobarn.campaign.keeper import Keeper
from attobarn.campaign.messages import Inbox
from attobarn.campaign.runs import Cycle, OwnRun, all_cycles, stop_requested
from attobarn.campaign.slack import Bridge
from attobarn.campaign.sync import Syncer
from attobarn.campaign.task import Task
from attobarn.campaign.tools import Bench, shell_tools
from attobarn.campaign.versions import Versions
from attobarn.campaign.views import write_views
from attobarn.errors import AttobarnError
from attobarn.files import read_text
from attobarn.models import ContextOverflow, Model, ModelError

MAX_CYCLES = 500
MAX_IDLE_CYCLES = 3
TURNS_A_CYCLE = 20
OUTCOMES_A_CYCLE = 20
MAX_PROMPT_BYTES = 2**20
CHECK_SECONDS = 1800
BLOCKED_SECONDS = 1800
CAS_NAMES = (*VIEWS, "get_local_completed")


@dataclass
class Options:
    system: str
    brief: Path
    role: str = ""
    budget: Budget = field(default_factory=Budget)
    max_seconds: float | None = None
    stall_seconds: float | None = None


class Runner:
    def __init__(
        self,
        campaign: Campaign,
        task: Task,
        model: Model,
        options: Options,
        say: Callable[[str], None],
    ) -> None:
        self.campaign, self.options, self.say = campaign, options, say
        self._domain = read_text(campaign.root / "prompt.md", MAX_PROMPT_BYTES)
        self._brief = read_text(options.brief, MAX_PROMPT_BYTES)
        campaign.prepare()
        self.run = OwnRun(campaign, options.system, model.name, options.role)
        self.model = Metered(model, campaign, self.run, options.budget.cost)
        self.keeper = Keeper(campaign, task, self.run, options.budget, self._on_outcome, self._tell)
        self._inbox = Inbox(campaign, self.run)
        self._background = Background()
        self._bridge = Bridge(campaign, self.run, self.model, say)
        self._syncer = Syncer(campaign, self._alert) if len(campaign.config.sites) > 1 else None
        self._bench = Bench(self.keeper, self._take_ended, self._notify, self._on_refusal)
        self._ended: deque[Slot] = deque()
        self._news: deque[str] = deque(maxlen=10)
        self._instructions: deque[str] = deque(maxlen=10)
        self._called = threading.Event()  # something that the agent should hear at once
        self._previous: Cycle | None = None
        self._began = self._progress = time.monotonic()
        self._blocked = math.inf
        self._stopped_by = ""
        self._best = ""
        self._superseded = False
        self._refused_in = 0  # the latest cycle in which a job was refused
        (self.run.folder / "inputs").mkdir()
        for path in (campaign.root / "prompt.md", options.brief, campaign.config_path, task.path):
            shutil.copyfile(path, self.run.folder / "inputs" / path.name)

    def work(self) -> str:
        """Run until there is a reason to end, and return it. Jobs outlive any other way out."""
        reason = "failed"
        with ExitStack() as stack:
            stack.callback(lambda: self._end(reason))
            try:
                self._start()
                reason = self._cycles()
            except KeyboardInterrupt:
                if self._background.error:
                    reason = f"failed: {self._background.error}"
                    raise self._background.error from None
                reason = f"stopped by {self._stopped_by}" if self._stopped_by else "interrupted"
                if not self._stopped_by:
                    raise
            except Exception as error:
                reason = f"failed: {error}"
                raise
        return reason

    def _start(self) -> None:
        config, every = self.campaign.config, self._background.every
        self.say(f"Run {self.run.meta.id} on {self.options.system}, with {self.model.name}")
        every(self.keeper.beat_seconds, self.run.beat)
        self._best = next((slot.key for slot in self.keeper.tally().best), "")
        self.keeper.tick()
        self._listen()
        every(config.poll_seconds, self.keeper.tick)
        every(config.poll_seconds, self._listen)
        every(CHECK_SECONDS, self._check_backend)
        self._bridge.start(self._background)
        if self._syncer:
            every(config.sync_seconds, self._syncer.quietly, at_once=True, essential=False)

    def _end(self, reason: str) -> None:
        self._background.stop()
        with self.keeper.lock:
            if left := len(self.keeper.held):
                reason += f"; {left} jobs are left for the next run to pick up"
            self.run.update(status="ended", reason=wording.line(reason, 1000))
        write_views(self.campaign)
        self.say(f"Ended: {self.run.meta.reason}")
        self._bridge.finish(f"ended: {self.run.meta.reason}")
        if self._syncer:
            self._syncer.finish()

    def _cycles(self) -> str:
        agent, idle = self._agent(), 0
        while True:
            self._close_if_spent()
            if self.keeper.closed:
                self._wait(self._drained)
            closing = self.keeper.closed
            try:
                finished = self._cycle(agent, closing, idle)
            except (OutOfBudget, ModelError, ContextOverflow) as error:
                self._close(str(error))
                self._wait(self._drained)
                if isinstance(error, OutOfBudget):
                    return f"drained: {error}"
                raise
            if finished and not closing:
                self._close("the brief is met")
            with self.keeper.lock:
                settled = not self.keeper.busy and not self._ended
            if settled and (closing or finished):
                return f"drained: {closing}" if closing else "finished: the brief is met"
            if not settled:
                idle = 0
                self._wait(self._has_work)
            elif self._wait_for_others() or self._catching_up():
                continue
            elif (idle := idle + 1) >= MAX_IDLE_CYCLES:
                return f"idle: {idle} cycles in a row began no job"

    def _agent(self) -> Agent:
        config = self.campaign.config
        facts = {"objective": config.objective, "wake": config.wake, "shell": config.shell}
        system = wording.prompt(
            "system",
            system=self.options.system,
            role=self.options.role,
            domain=self._domain,
            from_cas=any(name in self._domain + self._brief for name in CAS_NAMES),
            **facts,
        )
        tools = self._bench.tools()
        if config.shell:
            write_views(self.campaign)
            tools += shell_tools(self.keeper, self.model.takes_images)
        return Agent(self.model, system, tools, TURNS_A_CYCLE, "researcher", "end_cycle")

    def _cycle(self, agent: Agent, closing: str, idle: int) -> bool:
        """Whether the agent says that it has finished."""
        self._bench.cycle += 1
        number, name = self._bench.cycle, self.run.meta.id
        self._called.clear()
        ended, tally, versions = self._take_ended(), self.keeper.tally(), Versions(self.campaign)
        for slot in [*ended, *tally.best, *tally.recent]:
            versions.marked(slot)
        if not (self._superseded or self.keeper.current(versions)):
            self._superseded = True
            self._alert("The task has changed, and this run still uses the old one. Start anew.")
        told = {slot.key for slot in [*ended, *tally.best[:5]]}
        task = wording.prompt(
            "cycle",
            brief=self._brief.strip(),
            instructions=list(self._instructions),
            number=number,
            run=name,
            tally=tally,
            outdated=tally.outdated(versions),
            withdrawals=versions.withdrawals[-3:],
            previous=self._previous,
            ended=ended,
            news=[self._news.popleft() for _ in range(len(self._news))],
            recent=[slot for slot in tally.recent if slot.key not in told],
            running=tally.running(),
            logbook=all_cycles(self.campaign)[-20:],
            closing=closing,
            places=max(self.keeper.free_places(self.options.system), 0),
            spending=self.keeper.spending(),
            idle=idle,
        )
        step = f"cycle-{number}"
        result = run_agent(agent, task, journal=self.run.folder / f"talk/{step}.jsonl", step=step)
        if not (written := dict(result.final or {})):
            self._tell(f"Cycle {number} ended with no write-up ({result.stop}).", False)
            return False
        finished = bool(written.pop("finished"))
        self._previous = Cycle(run=name, number=number, time=time.time(), **written)
        self.run.write_cycle(self._previous)
        self.say(f"Cycle {number}: {wording.line(self._previous.logbook)}")
        write_views(self.campaign)
        return finished

    def _catching_up(self) -> bool:
        """A replay that was restarted must pass through the cycles whose jobs are done."""
        return self.run.meta.replayed and self._refused_in == self._bench.cycle

    def _roused(self) -> bool:
        return self._called.is_set() or bool(self.keeper.closed)

    def _has_work(self) -> bool:
        waiting = self.campaign.config.wake == "all" or not self._ended
        return self._roused() or not (waiting and self.keeper.busy)

    def _drained(self) -> bool:
        return not self.keeper.busy and not (self.keeper.adopting and self.keeper.in_flight())

    def _wait_for_others(self) -> bool:
        """With nothing of its own in flight, an agent waits for the others' next outcome."""
        if before := self.keeper.in_flight():
            self._wait(lambda: self._roused() or not before <= self.keeper.in_flight())
        return bool(before)

    def _wait(self, done: Callable[[], bool]) -> None:
        while True:
            with self.keeper.lock:
                if done():
                    return
            time.sleep(self.campaign.config.poll_seconds / 2)

    def _take_ended(self) -> list[Slot]:
        return [self._ended.popleft() for _ in range(min(len(self._ended), OUTCOMES_A_CYCLE))]

    def _close(self, reason: str, *, last: bool = False) -> None:
        """If no run can follow this one, it stays until nobody's job is left uncollected."""
        with self.keeper.lock:
            self.keeper.adopting &= last
            if not self.keeper.closed:
                self.keeper.closed = reason
                self.run.update(status="draining")
                self.say(f"Winding down: {wording.line(reason)}")

    def _close_if_spent(self) -> None:
        buckets = self.campaign.config.systems[self.options.system].buckets.values()
        least = min(bucket.num_nodes * (bucket.seconds or 0) / 3600 for bucket in buckets)
        # A running job's reservation may come back, so only an empty system ends on node-hours.
        least = -math.inf if self.keeper.in_flight() else least
        for spent in self.keeper.spending():
            if reason := spent.exceeded(1, least):
                self._close(reason, last=spent.whose == "campaign")
                return
        if self._bench.cycle + 1 >= MAX_CYCLES:
            self._close(f"a run has at most {MAX_CYCLES} cycles")

    def _listen(self) -> None:
        """Attend to requests, instructions and time limits, whatever the agent is doing."""
        now, options = time.monotonic(), self.options
        if not self.keeper.held:
            self._progress = now
        stalled = options.stall_seconds and now - self._progress > options.stall_seconds
        who = stop_requested(self.campaign, self.run, "now")
        if (who or stalled) and not self._stopped_by:
            self._stopped_by = who or f"the stall limit of {options.stall_seconds:g} s"
            self._background.interrupt()
        if who := stop_requested(self.campaign, self.run, "drain"):
            self._close(f"asked by {who}")
        if options.max_seconds and now - self._began > options.max_seconds:
            self._close(f"the time limit of {options.max_seconds:g} s has passed")
        if now - self._blocked > BLOCKED_SECONDS:
            self._close("a blocking problem has gone unresolved")
        for text in self._inbox.new():
            self.say(f"Told by {wording.line(text)}")
            self._instructions.append(text)
            self._called.set()

    def _check_backend(self) -> None:
        try:
            self.keeper.backend(self.options.system).check()
        except AttobarnError as error:
            self._tell(f"{self.options.system} cannot take jobs: {error}", True)

    def _on_outcome(self, slot: Slot) -> None:
        self._ended.append(slot)
        self._progress = time.monotonic()
        text = f"{wording.line(slot.key, 200)}: {wording.outcome(slot, 200)}"
        self.say(f"  {text}")
        if slot.kind == "result":
            self._blocked = math.inf
            best = next((best.key for best in self.keeper.tally().best), "")
            if best == slot.key != self._best:
                self._bridge.post(f"new best: {text}")
            self._best = best

    def _on_refusal(self, reason: str) -> None:
        self._refused_in = self._bench.cycle
        self.say(f"  Not submitted: {wording.line(reason, 200)}")

    def _tell(self, text: str, alarming: bool) -> None:
        self._news.append(text)
        (self._alert if alarming else self.say)(wording.line(text))

    def _alert(self, text: str) -> None:
        self.say(f"Alert: {wording.line(text)}")
        self._bridge.post(f"alert: {text}")

    def _notify(self, text: str, blocking: bool) -> None:
        if blocking:
            self._blocked = min(self._blocked, time.monotonic())
            self._alert(text)
        else:
            self.say(f"Note: {wording.line(text)}")
            self._bridge.post(text)
