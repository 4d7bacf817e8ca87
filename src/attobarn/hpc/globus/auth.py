"""Signing in to Globus, keeping the tokens, and saying why a call failed. Nothing here prompts."""

import os
import shlex
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

import globus_sdk
import platformdirs
from globus_sdk.authorizers import GlobusAuthorizer
from globus_sdk.gare import to_gares
from globus_sdk.scopes import ComputeScopes, GCSCollectionScopes, TransferScopes
from globus_sdk.transport.default_retry_checks import check_expired_authorization
from pydantic import Field

from attobarn.errors import UsageError
from attobarn.files import Strict, load, write_atomic
from attobarn.hpc.errors import LoginNeeded, NotFound, ServiceError, Unsure

# The public native client of the Globus Compute SDK.
CLIENT_ID = "4cf29807-cf21-49ec-9443-ff9a3fb9f81c"
LOGIN = "attobarn login globus"
SCOPES = {"transfer": TransferScopes.all, "compute": ComputeScopes.all}
SERVERS = {"transfer": TransferScopes.resource_server, "compute": ComputeScopes.resource_server}


class Tokens(Strict):
    version: Literal[1] = 1
    client_id: str
    access_token: str = Field(repr=False)
    refresh_token: str = Field(repr=False)
    expires_at: int


def token_file(service: str) -> Path:
    """A file for each service, replaced whole, so that agents side by side cannot tear it."""
    return platformdirs.user_state_path("attobarn") / "globus" / f"{service}.json"


def _keep(service: str, tokens: Tokens) -> None:
    write_atomic(token_file(service), tokens.model_dump_json(), mode=0o600)


def _client_id() -> str:
    return os.environ.get("GLOBUS_COMPUTE_CLIENT_ID") or CLIENT_ID


def data_access(collection: str) -> str:
    """The scope that lets Transfer into a mapped collection."""
    scope = GCSCollectionScopes(collection).data_access.with_optional(True)
    return str(TransferScopes.all.with_dependency(scope))


def log_in(
    ask_code: Callable[[str], str],
    *,
    scopes: Sequence[str] = (),
    domains: Sequence[str] = (),
    identities: Sequence[str] = (),
    policies: Sequence[str] = (),
    mfa: bool = False,
) -> None:
    """`ask_code` shows a person the address and returns the code that Globus gave them."""
    session = {
        "session_required_single_domain": ",".join(domains),
        "session_required_identities": ",".join(identities),
        "session_required_policies": ",".join(policies),
        "session_required_mfa": "true" if mfa else "",
    }
    if session := {key: value for key, value in session.items() if value}:
        session["prompt"] = "login"
    with closing(globus_sdk.NativeAppAuthClient(_client_id(), app_name="attobarn")) as client:
        client.oauth2_start_flow(
            [*map(str, SCOPES.values()), *scopes],
            refresh_tokens=True,
            prefill_named_grant=f"attobarn on {socket.gethostname()}",
        )
        code = ask_code(client.oauth2_get_authorize_url(query_params=session)).strip()
        with explained("Auth"):
            granted = client.oauth2_exchange_code_for_tokens(code).by_resource_server
    for service, server in SERVERS.items():
        tokens = Tokens(
            client_id=_client_id(),
            access_token=granted[server]["access_token"],
            refresh_token=granted[server]["refresh_token"],
            expires_at=granted[server]["expires_at_seconds"],
        )
        _keep(service, tokens)


def log_out() -> None:
    """Revoke the tokens, and then forget them."""
    for path in filter(Path.exists, map(token_file, SERVERS)):
        tokens = load(path, Tokens)
        with explained("Auth"), closing(globus_sdk.NativeAppAuthClient(tokens.client_id)) as client:
            client.oauth2_revoke_token(tokens.refresh_token)
            client.oauth2_revoke_token(tokens.access_token)
        path.unlink()


def authorizer(service: Literal["transfer", "compute"]) -> GlobusAuthorizer:
    """A service identity if its secret is in the environment, and else whoever signed in."""
    if secret := os.environ.get("GLOBUS_COMPUTE_CLIENT_SECRET"):
        if _client_id() == CLIENT_ID:
            raise LoginNeeded("GLOBUS_COMPUTE_CLIENT_SECRET needs GLOBUS_COMPUTE_CLIENT_ID too.")
        confidential = globus_sdk.ConfidentialAppAuthClient(_client_id(), secret)
        with explained("Auth"):
            return globus_sdk.ClientCredentialsAuthorizer(confidential, SCOPES[service])
    try:
        tokens = load(token_file(service), Tokens)
    except UsageError:
        raise LoginNeeded(f"Not signed in to Globus. In a terminal, run: {LOGIN}") from None

    def keep(reply: globus_sdk.OAuthTokenResponse) -> None:
        fresh = reply.by_resource_server[SERVERS[service]]
        update = {"access_token": fresh["access_token"], "expires_at": fresh["expires_at_seconds"]}
        # A login or logout since then stands.
        if (path := token_file(service)).exists():
            stored = load(path, Tokens)
            if stored.refresh_token == tokens.refresh_token:
                _keep(service, stored.model_copy(update=update))

    return globus_sdk.RefreshTokenAuthorizer(
        tokens.refresh_token,
        globus_sdk.NativeAppAuthClient(tokens.client_id),
        access_token=tokens.access_token,
        expires_at=tokens.expires_at,
        on_refresh=keep,
    )


def set_retries(client: globus_sdk.BaseClient, retries: int) -> None:
    client.retry_config.max_retries = retries
    # The SDK's own check sees only the first answer, so it misses a 401 that follows a 429.
    client.retry_config.checks.register_check(lambda context: check_expired_authorization(context))


def _login_command(error: globus_sdk.GlobusAPIError) -> str | None:
    """The login that cures this error, if one does."""
    demands = [gare.authorization_parameters for gare in to_gares([error])]
    options: list[str] = []
    for demand in demands:
        for option, values in (
            ("--scope", demand.required_scopes),
            ("--domain", demand.session_required_single_domain),
            ("--identity", demand.session_required_identities),
            ("--policy", demand.session_required_policies),
        ):
            options += [word for value in values or () for word in (option, value)]
        options += ["--mfa"] if demand.session_required_mfa else []
    refused = isinstance(error, globus_sdk.AuthAPIError) and error.http_status == 400
    if demands or refused or error.http_status == 401:
        return f"{LOGIN} {shlex.join(options)}".strip()
    return None


@contextmanager
def explained(service: str, *, submission: bool = False) -> Iterator[None]:
    """Turn the SDK's errors, whose text holds request headers, into ours."""
    try:
        yield
    except globus_sdk.GlobusAPIError as error:
        from_auth = isinstance(error, globus_sdk.AuthAPIError)
        body = error.raw_json if isinstance(error.raw_json, dict) else {}
        said = error.message or body.get("reason") or body.get("error") or error.http_reason
        heading = f"Globus {'Auth' if from_auth else service} answered {error.http_status}"
        message = f"{heading}: {str(said)[:1000].rstrip('. ')}."
        if command := _login_command(error):
            raise LoginNeeded(f"{message} In a terminal, run: {command}") from None
        if submission and error.http_status >= 500 and not from_auth:
            raise Unsure(message) from None
        raise (NotFound if error.http_status == 404 else ServiceError)(message) from None
    except globus_sdk.NetworkError as error:
        kind = Unsure if submission else ServiceError
        raise kind(f"Globus {service} did not answer: {error}") from None
