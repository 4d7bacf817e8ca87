"""`notify:`, where a run says that it waits, has halted or has ended."""

type Notify = list[str]
