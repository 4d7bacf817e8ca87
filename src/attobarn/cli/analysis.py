"""`attobarn analysis`, also called `attobarn jfc`."""

import click

from attobarn.cli.lazy import LazyGroup

COMMANDS = {
    "preview": ("preview:preview", "Show what run would give the agents, and its cost."),
    "run": ("running:run", "Start an analysis."),
    "resume": ("running:resume", "Go on where an analysis stopped."),
    "revise": ("running:revise", "Answer comments on the note in a new version."),
    "all": ("running:run_all", ""),
    "status": ("status:status", "Show how far an analysis has come."),
    "list": ("status:list_analyses", "List the analyses in a folder."),
    "logs": ("status:logs", "Print the progress, or what was said and run in one step."),
    "cancel": ("status:cancel", "Stop the controller and its jobs."),
    "approve": ("steering:approve", "Approve unblinding, or open another gate."),
    "discuss": ("steering:discuss", "Question the author at a gate, or at the end."),
    "steer": ("steering:steer", "Tell the agents something, at their next turn."),
    "supply": ("steering:supply", "Hand in your own artifact, note or code for a phase."),
    "report": ("report:report", "Write one HTML page about an analysis."),
    "references": ("report:references", "List the references of the latest note."),
    "export": ("handing_on:export", "Write a folder that rebuilds the results and the note."),
    "verify": ("handing_on:verify", "Run the code again, and report each number that differs."),
    "clean": ("cleaning:clean", "Free the outputs that nothing refers to."),
    "sign": ("handing_on:sign", "Verify a finished analysis, and sign its note."),
    "record": ("handing_on:record", "Save the model's replies, to replay them."),
}


@click.group(cls=LazyGroup, lazy=COMMANDS)
def analysis() -> None:
    """Carry an analysis through reviewed phases to a PDF note.

    \b
    attobarn analysis run --example zprime
    """
