"""A run's jobs: claiming, submitting, collecting, and taking over. No model has a part in it."""

import json
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from attobarn.campaign import tokens, wording
from attobarn.campaign.backends import backend_for
from attobarn.campaign.backends.base import (
    Backend,
    Outcome,
    Sighting,
    fence,
    job_folder,
    left_outcome,
)
from attobarn.campaign.budgets import Spent, spending
from attobarn.campaign.claims import Chains, Claims, Job, Kind, Slot, Stillness
from attobarn.campaign.config import Budget, System
from attobarn.campaign.folder import Campaign
from attobarn.campaign.runs import OwnRun, Run
from attobarn.campaign.tally import Counter, Tally
from attobarn.campaign.task import Task
from attobarn.campaign.versions import UNKNOWN, Versions, target_of
from attobarn.errors import AttobarnError
from attobarn.files import write_atomic
from attobarn.hpc.errors import Unsure

COMPARATOR = "(comparator)"
COMPARATOR_SECONDS = 4 * 3600


class Refused(AttobarnError):
    """A job was not submitted. If `for_now`, the same request may succeed later."""

    def __init__(self, reason: str, *, for_now: bool = False) -> None:
        super().__init__(reason)
        self.for_now = for_now


class Keeper:
    """The agent's thread submits, and another calls `tick`; `lock` keeps them apart."""

    def __init__(
        self,
        campaign: Campaign,
        task: Task,
        run: OwnRun,
        budget: Budget,
        on_outcome: Callable[[Slot], None],
        on_news: Callable[[str, bool], None],
    ) -> None:
        self.campaign, self.task, self.run, self.budget = campaign, task, run, budget
        self.lock = threading.RLock()
        self.held: dict[str, Slot] = {}
        self.closed = ""  # why nothing more may be submitted
        self.adopting = True  # whether dead runs' jobs are still taken over
        self._config = campaign.config
        here = System(backend="local", secrets=self._config.systems[run.meta.system].secrets)
        self._systems = {**self._config.systems, COMPARATOR: here}
        self._claims = Claims(campaign.site, run.meta.id)
        self._counter = Counter(campaign)
        self._on_outcome, self._on_news = on_outcome, on_news
        self._backends: dict[str, Backend] = {}
        self._still = Stillness()
        self._asked: dict[str, float] = {}
        self._unreachable: dict[str, float] = {}  # since when, by system
        self._met: set[str] = set()  # held keys, which a power cut may have kept from a ledger
        self._resent: set[str] = set()
        self._orphans: list[Job] = []  # a dead run's jobs that must be run here instead
        self._overdue: dict[str, Slot] = {}  # by job: given up, though a result may yet come
        self._cancelled: set[str] = set()

    @property
    def busy(self) -> bool:
        return bool(self.held or self._orphans)

    def in_flight(self) -> set[str]:
        """The keys that any run at this site holds."""
        with self.lock:
            return {slot.key for slot in self._counter.refresh().running(self.campaign.site)}

    def tally(self) -> Tally:
        with self.lock:
            return self._counter.refresh().model_copy(update={"done": set()}).model_copy(deep=True)

    def backend(self, system: str) -> Backend:
        if system not in self._backends:
            self._backends[system] = backend_for(self.campaign, self._systems[system])
        return self._backends[system]

    def free_places(self, system: str) -> int:
        """Capacity belongs to the system, so all agents on it share it."""
        with self.lock:
            running = self._counter.refresh().running(self.campaign.site)
        taken = sum(bool(slot.job and slot.job.system == system) for slot in running)
        return self._systems[system].max_concurrent - taken

    def spending(self) -> list[Spent]:
        """The campaign's, and then this run's."""
        with self.lock:
            return spending(self.campaign, self._counter.refresh(), self.run.meta.id, self.budget)

    def submit(self, args: dict[str, Any], *, comparator: bool = False, **forecast: Any) -> Slot:
        """Claim and start a job. The claim holds the prediction, so that is on record first."""
        if not forecast["prediction"].strip():
            raise Refused("a job needs a prediction: say what you expect, and why")
        name = COMPARATOR if comparator else self.run.meta.system
        if comparator:
            key = f"local:{json.dumps(args, sort_keys=True)}"
            shape: dict[str, Any] = {"nodes": 0, "limit": COMPARATOR_SECONDS}
        else:
            key, chosen = self.task.key(args), self.task.bucket(args, self._systems[name])
            bucket = self._systems[name].buckets[chosen]
            shape = {"bucket": chosen, "nodes": bucket.num_nodes, "limit": bucket.seconds}
            shape["target"] = target_of(self.campaign, name)
        shape |= {"task": self.task.version, "submitted": time.time()}
        job = Job(
            id=str(uuid.uuid4()), args=args, system=name, comparator=comparator, **shape, **forecast
        )
        with self.lock:
            void = self._refuse_repeat(key)
            self._refuse_excess(job, claimed=False)
            if not (slot := self._claims.claim(key, job, void)):
                raise Refused(f"another agent has just claimed {key}")
            self.held[key] = slot
            try:
                # Asked again, as another agent may have taken the last place at the same time.
                self._refuse_excess(job, claimed=True)
                return self._start(slot, job)
            except Refused as refusal:
                self._advance(slot, "released", error=str(refusal))
                raise

    def _refuse_repeat(self, key: str) -> int | None:
        """Returns the number of the key's last slot at this site, if that no longer counts."""
        if self.closed:
            raise Refused(f"this run is winding down ({self.closed})")
        versions, void = Versions(self.campaign), None
        for site in self.campaign.sites():
            if not (head := Chains(site).head(key)):
                continue
            versions.marked(head)
            mended = head.kind != "result" and head.outdated and self.current(versions)
            if not head.held and (head.withdrawn or mended):
                void = head.number if site == self.campaign.site else void
                continue
            if head.kind == "result":
                value = f"{wording.mark(head)}{json.dumps(head.value)[:600]}"
                raise Refused(f"{key} already has a result: {value}")
            if head.held:
                if site == self.campaign.site:
                    self._met.add(key)
                whose = "you" if head.run == self.run.meta.id else head.run
                raise Refused(f"{key} is in flight, claimed by {whose}")
            if head.failures >= self._config.max_attempts:
                raise Refused(f"{key} has failed {head.failures} times; last: {head.error[:600]}")
        return void

    def current(self, versions: Versions) -> bool:
        """Whether this run's task is still the one on disk."""
        return versions.current in (self.task.version, UNKNOWN)

    def _refuse_excess(self, job: Job, *, claimed: bool) -> None:
        more = 0 if claimed else 1
        for spent in self.spending():
            if reason := spent.exceeded(more, more * job.reserved):
                raise Refused(reason)
        if self.free_places(job.system) < more:
            most = self._systems[job.system].max_concurrent
            raise Refused(f"{job.system} is at its capacity of {most} jobs", for_now=True)

    def _start(self, slot: Slot, job: Job) -> Slot:
        backend = self.backend(job.system)
        request: dict[str, Any] = {"args": job.args, "limit": job.limit, "pulse": self.beat_seconds}
        if job.comparator:
            request["task"] = str(self.task.path)
        else:
            request |= self.task.request(job.args, backend.system.target_for(job.bucket))
        try:
            request |= {} if backend.remote else tokens.hand_over(backend.system, job.id)
            handle = backend.start(job, request)
        except (AttobarnError, OSError) as error:
            # The job may have been accepted all the same. While that is unknown, the claim stays.
            if isinstance(error, Unsure) and backend.remote:
                self._asked[job.id] = time.monotonic()
                return slot
            if self._look(slot, job) == "absent" and fence(job_folder(self.campaign, job)):
                raise Refused(f"{job.system} did not take the job: {error}") from None
            return slot
        return self._advance(slot, "submitted", handle=handle) or slot

    @property
    def beat_seconds(self) -> float:
        return min(30, self._config.lease_seconds / 10)

    def cancel(self, key: str, why: str = "Released") -> str:
        """Returns why the job could not be stopped, if so. Its key is then freed all the same."""
        with self.lock:
            if not (slot := self.held.get(key)) or not slot.job:
                raise Refused(f"you hold no claim on {key}, and only its holder can release one")
            backend, doubt = self._reach(slot.job), self._stop(slot, slot.job)
            if not (backend and backend.remote) and fence(job_folder(self.campaign, slot.job)):
                self._advance(slot, "released", error=f"{why} before it started.")
                return ""
            if doubt:
                # It may use all of its walltime, so that is charged.
                seconds = slot.job.limit or 0
                self._advance(slot, "released", error=f"{why}. {doubt}", seconds=seconds)
            return doubt

    def _stop(self, slot: Slot, job: Job) -> str:
        if not (backend := self._reach(job)):
            return f"{job.system} cannot be reached from here."
        try:
            backend.cancel(job, slot.handle)
        except AttobarnError as error:
            return str(error)
        return ""

    def _advance(self, slot: Slot, kind: Kind, **fields: Any) -> Slot | None:
        following = self._claims.advance(slot, kind, **fields)
        if following and following.held:
            self.held[slot.key] = following
            return following
        if not following:
            self._on_news(f"{slot.key} was taken over by another run.", False)
        elif kind != "released":
            self._on_outcome(following)
        if following and following.job:
            tokens.take_back(following.job.id)
        del self.held[slot.key]
        return following

    def tick(self) -> None:
        with self.lock:
            if self.adopting:
                self._take_over()
            self._cancel_withdrawn()
            by_system: dict[str, list[tuple[Slot, Job]]] = {}
            for slot in [*self.held.values(), *self._overdue.values()]:
                assert slot.job
                by_system.setdefault(slot.job.system, []).append((slot, slot.job))
            for jobs in by_system.values():
                self._follow_all(jobs)
            self._rerun_orphans()
            self._counter.refresh()
            self._counter.store()

    def _cancel_withdrawn(self) -> None:
        versions = Versions(self.campaign)
        for slot in list(self.held.values()):
            if slot.job and slot.job.id not in self._cancelled and versions.withdrawal(slot):
                self._cancelled.add(slot.job.id)
                self._on_news(f"The job for {slot.key} was withdrawn.", False)
                self.cancel(slot.key, "Withdrawn")

    def _take_over(self) -> None:
        """A run on the same system takes a dead one's jobs at once, and any other after a lease."""
        met = [head for head in map(self._claims.head, self._met) if head and head.held]
        self._met = {slot.key for slot in met}
        listed = self._counter.refresh().running(self.campaign.site)
        for slot in {slot.key: slot for slot in [*listed, *met]}.values():
            if slot.run == self.run.meta.id or not slot.job:
                continue
            folder = self.campaign.site / "runs" / slot.run
            lapsed = self._still.seconds(folder / "heartbeat") >= self._config.lease_seconds
            owner = None if lapsed else Run.read(folder)
            systems = (slot.job.system, owner and owner.meta.system)
            heir = owner and self.run.meta.system in systems and owner.known_dead
            if (lapsed or heir) and (taken := self._claims.take_over(slot)):
                self.held[slot.key] = taken
                self._on_news(f"Took over {slot.key} from {slot.run}.", False)

    def _reach(self, job: Job) -> Backend | None:
        """Another system's scheduler is not this machine's, but a service is everyone's."""
        if job.system not in self._systems:
            return None
        if not job.comparator and job.bucket not in self._systems[job.system].buckets:
            return None
        with suppress(AttobarnError):
            backend = self.backend(job.system)
            if backend.remote or self._is_ours(job):
                return backend
        return None

    def _is_ours(self, job: Job) -> bool:
        return job.system in (self.run.meta.system, COMPARATOR)

    def _look(self, slot: Slot, job: Job, failure: AttobarnError | None = None) -> Sighting:
        if not (backend := self._reach(job)):
            return "unknown"
        self._asked[job.id] = time.monotonic()
        try:
            if failure:
                raise failure
            sighting = backend.look(job, slot.handle)
        except AttobarnError as error:
            if job.system not in self._unreachable:
                self._on_news(f"{job.system} cannot be reached; still trying. {error}", True)
            since = self._unreachable.setdefault(job.system, time.monotonic())
            patient = self._is_ours(job) or time.monotonic() - since < self._config.lease_seconds
            return "live" if patient else "unknown"
        if self._unreachable.pop(job.system, None):
            self._on_news(f"{job.system} answers again.", False)
        return sighting

    def _due(self, job: Job) -> bool:
        backend = self._reach(job)
        pause = min(backend.ask_seconds, 5 * self._config.poll_seconds) if backend else 0
        return job.id not in self._asked or time.monotonic() - self._asked[job.id] >= pause

    def _follow_all(self, jobs: list[tuple[Slot, Job]]) -> None:
        """One system's jobs. When it is time to ask about one, the question covers them all."""
        due, failure = {job.id for _, job in jobs if self._due(job)}, None
        known = {job.id: slot.handle for slot, job in jobs if slot.handle and self._reach(job)}
        if due & known.keys():
            due |= known.keys()
            try:
                self.backend(jobs[0][1].system).survey(list(known.values()))
            except AttobarnError as error:
                failure = error
        for slot, job in jobs:
            sighting = self._look(slot, job, failure) if job.id in due else "live"
            if job.id in self._overdue:
                self._follow_overdue(slot, job, sighting)
            else:
                self._follow(slot, job, sighting, due=job.id in due)

    def _follow(self, slot: Slot, job: Job, sighting: Sighting, *, due: bool) -> None:
        folder, backend = job_folder(self.campaign, job), self._reach(job)
        if outcome := sighting if isinstance(sighting, Outcome) else left_outcome(folder):
            self._finish(slot, job, outcome)
        elif sighting == "live":
            if due:
                self._still.forget(folder / "pulse")
            if due and backend and job.system not in self._unreachable:
                self._give_up_if_overdue(slot, job, backend)
        elif sighting == "absent" and backend and backend.remote and job.id not in self._resent:
            # A copy of a job that has run returns the outcome that the first left on its disk.
            self._resent.add(job.id)
            self._restart(slot, job)
        elif (folder / "started").exists() or (slot.handle and sighting == "absent"):
            patience = self._config.lease_seconds
            if backend and slot.handle and sighting == "absent":
                # The handle may be that of a second copy, which left the job to the first.
                patience = min(patience, backend.settle_seconds + 3 * self.beat_seconds)
            if self._still.seconds(folder / "pulse") >= patience:
                fence(folder)
                self._lose(slot, job, "The job vanished and left no outcome. Its log may say why.")
        elif sighting == "absent" and self._is_ours(job):
            self._restart(slot, job)
        elif fence(folder):
            self._lose(slot, job, f"The job cannot be reached on {job.system}.")

    def _give_up_if_overdue(self, slot: Slot, job: Job, backend: Backend) -> None:
        """This compares two machines' clocks, but with a margin of many walltimes."""
        bucket, limit = backend.system.buckets.get(job.bucket), job.limit or 0
        wait = (bucket and bucket.wait_seconds) or (backend.patience or 0) * limit
        if not wait or time.time() - (job.submitted or slot.time) <= wait + limit:
            return
        why = f"The job has no outcome after its walltime of {limit} s and a max_wait of {wait} s."
        if not limit:  # It may run for as long as it likes, so only its time in the queue counts.
            if backend.remote or not fence(job_folder(self.campaign, job)):
                return
            why = f"The job has not started after a max_wait of {wait} s."
        self._on_news(f"{slot.key} is free again. {why}", True)
        if (doubt := self._stop(slot, job)) and slot.handle:
            self._overdue[job.id] = slot
        self._finish(slot, job, Outcome(error=why, seconds=limit if doubt else 0))

    def _follow_overdue(self, slot: Slot, job: Job, sighting: Sighting) -> None:
        """A late result is kept, unless the key has been claimed since."""
        if sighting == "live":
            return
        del self._overdue[job.id]
        good = isinstance(sighting, Outcome) and not sighting.error and sighting
        if good and (claimed := self._claims.claim(slot.key, job)):
            self.held[slot.key] = claimed
            self._finish(claimed, job, good.model_copy(update={"seconds": 0}))  # Charged already.

    def _restart(self, slot: Slot, job: Job) -> None:
        """Only with the task and the target that the job's record names; else it is a new job."""
        same_task = Versions(self.campaign).of(job.origin) in (self.task.version, UNKNOWN)
        if not same_task or job.target not in ("", target_of(self.campaign, job.system)):
            if fence(job_folder(self.campaign, job)):
                self._lose(slot, job, "The job was lost, and this run has another task or target.")
            return
        try:
            self._start(slot, job)
        except Refused as refusal:
            self._lose(slot, job, f"{refusal}.")

    def _lose(self, slot: Slot, job: Job, why: str) -> None:
        if job.run != self.run.meta.id and job.id not in self._cancelled:
            self._orphans.append(job)
        self._finish(slot, job, Outcome(error=why))

    def _finish(self, slot: Slot, job: Job, outcome: Outcome) -> None:
        self._asked.pop(job.id, None)
        folder = job_folder(self.campaign, job)
        self._still.forget(folder / "pulse")
        if outcome.log and not (folder / "log").exists():
            write_atomic(folder / "log", outcome.log)
        fields = outcome.model_dump(include={"value", "error", "seconds"})
        self._advance(slot, "failed" if outcome.error else "result", **fields)

    def _rerun_orphans(self) -> None:
        for job in list(self._orphans):
            forecast = job.model_dump(include={"prediction", "expected", "run", "cycle"})
            try:
                self.submit(job.args, comparator=job.comparator, **forecast)
            except AttobarnError as error:
                if isinstance(error, Refused) and error.for_now:
                    continue
            self._orphans.remove(job)
