"""Mirroring the sites' parts of the shared folder, each one way only, with Globus Transfer."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import permutations
from typing import TYPE_CHECKING

from attobarn.campaign.folder import Campaign
from attobarn.errors import AttobarnError, UsageError
from attobarn.hpc.errors import NotFound, UnderWay
from attobarn.stopping import pause

if TYPE_CHECKING:
    from attobarn.hpc.globus.transfer import Task, Transfer

DEADLINE_HOURS = 1
FAREWELL_SECONDS = 60
LEFT_OUT = ("*.partial", "talk", "work", "output", "chat")


class Syncer:
    def __init__(self, campaign: Campaign, alert: Callable[[str], None]) -> None:
        self._campaign, self._alert = campaign, alert
        self._active: dict[tuple[str, str], str] = {}
        self._trouble: set[str] = set()
        self._lock = threading.Lock()

    @cached_property
    def _service(self) -> "Transfer":
        from attobarn.hpc.globus.transfer import Transfer  # noqa: PLC0415

        return Transfer(retries=2)

    def _routes(self) -> list[tuple[str, str]]:
        """This site's part goes out, and each other's comes in."""
        here = self._campaign.site.name
        pairs = [pair for pair in permutations(self._campaign.config.sites, 2) if here in pair]
        return sorted(pairs, key=lambda pair: pair[0] != here)

    def _start(self, origin: str, target: str, *, wait: bool) -> str | None:
        """Another agent, here or there, may have the same transfer under way, and Globus allows
        one. It may lack the latest records: with `wait`, it is followed by a new one."""
        label = f"attobarn {origin} to {target}"
        for _ in range(3):
            with suppress(UnderWay):
                return self._submit(origin, target, label)
            other = self._service.under_way(label)
            if other and not (wait and self._await(other, f"{origin} to {target}").ended):
                return other
        return self._submit(origin, target, label)

    def _submit(self, origin: str, target: str, label: str) -> str | None:
        """None if the origin has written nothing yet: Globus would wait for it until the end."""
        source, destination = (self._campaign.config.sites[name] for name in (origin, target))
        here, there = (f"{s.path.rstrip('/')}/sites/{origin}" for s in (source, destination))
        if not self._service.has_folder(source.collection, here):
            if origin == self._campaign.site.name:
                raise UsageError(
                    f'Globus finds no {here} in the collection of {origin}. Its "path" must be '
                    f"where that collection shows {self._campaign.shared}."
                )
            return None
        return self._service.submit(
            source.collection,
            destination.collection,
            [(here, there)],
            recursive=True,
            sync="checksum",
            label=label,
            exclude=LEFT_OUT,
            hours=DEADLINE_HOURS,
            notify=False,
        )

    def quietly(self, *, last: bool = False) -> None:
        """Start each transfer that is not under way. A failure is only reported, once."""
        troubles = set()
        with self._lock:
            for route in self._routes():
                try:
                    task = self._service.task(known) if (known := self._active.get(route)) else None
                    if task and task.problem:
                        troubles.add(f"Sync from {route[0]} to {route[1]}: {task.problem}")
                    if last or not task or task.ended:
                        self._active[route] = self._start(*route, wait=last) or ""
                except AttobarnError as error:
                    if isinstance(error, NotFound):
                        self._active.pop(route, None)
                    troubles.add(f"Sync failed, and the campaign goes on: {error}")
            for trouble in troubles - self._trouble:
                self._alert(trouble)
            self._trouble = troubles

    def finish(self) -> None:
        """Send the last records, unless Globus is too slow to answer."""
        thread = threading.Thread(target=self.quietly, kwargs={"last": True}, daemon=True)
        thread.start()
        thread.join(FAREWELL_SECONDS)
        if thread.is_alive():
            self._alert("The last sync has not begun. Run `attobarn campaign sync` later.")

    def completely(self, say: Callable[[str], None]) -> None:
        """Sync once, and wait for the end."""
        started = {route: self._start(*route, wait=True) for route in self._routes()}
        failed = []
        for (origin, target), task_id in started.items():
            name = f"{origin} to {target}"
            if not task_id:
                say(f"{name}: {origin} has nothing yet.")
            elif (task := self._await(task_id, name)).status == "SUCCEEDED":
                say(f"{name}: {task.files_transferred or 0} files copied.")
            else:
                failed.append(f"{name} (task {task_id}): {task.problem}")
        if failed:
            raise AttobarnError(f"Not synced: {'; '.join(failed)}")

    def _await(self, task_id: str, name: str) -> "Task":
        seconds, said = 0.2, ""
        while (task := self._service.task(task_id)).status == "ACTIVE":
            if task.problem not in ("", said):
                self._alert(f"{name} is held up: {(said := task.problem)}")
            pause(seconds := min(1.5 * seconds, 10))
        return task
