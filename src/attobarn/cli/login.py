"""`attobarn login`."""

import uuid

import click


@click.group()
def login() -> None:
    """Sign in to a service, so that agents can use it without asking.

    \b
    attobarn login globus
    """


@login.command()
@click.option(
    "--collection",
    "collections",
    multiple=True,
    type=click.UUID,
    help="Also consent to reading and writing this mapped collection.",
)
@click.option("--scope", "scopes", multiple=True, help="Also consent to this scope.")
@click.option("--domain", "domains", multiple=True, help="Use an identity of this domain.")
@click.option("--identity", "identities", multiple=True, help="Use this identity.")
@click.option("--policy", "policies", multiple=True, help="Meet this authentication policy.")
@click.option("--mfa", is_flag=True, help="Use a second factor.")
@click.option("--logout", is_flag=True, help="Revoke the stored tokens and delete them.")
def globus(
    collections: tuple[uuid.UUID, ...],
    scopes: tuple[str, ...],
    domains: tuple[str, ...],
    identities: tuple[str, ...],
    policies: tuple[str, ...],
    mfa: bool,
    logout: bool,
) -> None:
    """Sign in for Globus Transfer and Compute, with a browser on any machine.

    When a collection wants more, the error gives this command with the options to use.

    \b
    attobarn login globus --collection 6c54cade-bde5-45c1-bdea-f4bd71dba2cc
    """
    from attobarn.hpc.globus import auth  # noqa: PLC0415

    if logout:
        auth.log_out()
        click.echo("Signed out of Globus.")
        return
    wanted = [*scopes, *(auth.data_access(str(each)) for each in collections)]
    auth.log_in(
        _ask_code, scopes=wanted, domains=domains, identities=identities, policies=policies, mfa=mfa
    )
    click.echo(f"Signed in. The tokens are in {auth.token_file('transfer').parent}.")


def _ask_code(address: str) -> str:
    click.echo(f"Open this URL in a browser, and sign in:\n\n{address}\n", err=True)
    click.echo("Paste the code that it shows: ", nl=False, err=True)
    if not (code := click.get_text_stream("stdin").readline().strip()):
        raise click.UsageError("No code was given, so nothing was stored.")
    return code
