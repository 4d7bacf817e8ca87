"""Access tokens for IRI: made from a client's key, read from a file, or given once."""

import json
import re
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
from pydantic import BaseModel, Field, ValidationError

from attobarn.errors import UsageError
from attobarn.files import read_text
from attobarn.hpc.errors import LoginNeeded, ServiceError

TOKEN, TOKEN_FILE, KEY_FILE = "IRI_ACCESS_TOKEN", "IRI_ACCESS_TOKEN_FILE", "IRI_KEY_FILE"
CLIENT_ID, TOKEN_URL = "IRI_CLIENT_ID", "IRI_TOKEN_URL"
NERSC_TOKEN_URL = "https://oidc.nersc.gov/c2id/token"
RENEWAL = f"To have it renewed, set {KEY_FILE} (at NERSC) or {TOKEN_FILE}."
MARGIN_SECONDS = 60
# By issuer and key file: a token, and when to replace it.
_granted: dict[tuple[str, str], tuple[str, float]] = {}


class _Grant(BaseModel):
    access_token: str = Field(repr=False)
    expires_in: float = 600


class Tokens:
    def __init__(self, facility: str, variables: Mapping[str, str]) -> None:
        self._facility = facility
        self._given = {name: text.strip() for name, text in variables.items() if text.strip()}

    @property
    def renewable(self) -> bool:
        return KEY_FILE in self._given or TOKEN_FILE in self._given

    def get(self, *, fresh: bool = False) -> str:
        """With `fresh`, the last one has been refused."""
        if KEY_FILE in self._given:
            name = self._issuer(), self._given[KEY_FILE]
            if fresh or name not in _granted or time.time() >= _granted[name][1]:
                grant = self._ask(name[0])
                life = grant.expires_in - min(MARGIN_SECONDS, grant.expires_in / 2)
                _granted[name] = grant.access_token, time.time() + life
            token = _granted[name][0]
        elif TOKEN_FILE in self._given:
            token = read_text(Path(self._given[TOKEN_FILE]).expanduser()).strip()
        else:
            token = self._given.get(TOKEN, "")
        if not re.fullmatch(r"[!-~]+", token):
            wanted = f"{TOKEN_FILE} to a file with only" if self.renewable else f"{TOKEN} to"
            raise LoginNeeded(f"Set {wanted} an access token for {self._facility}.")
        return token

    def _issuer(self) -> str:
        at_nersc = (urlsplit(self._facility).hostname or "").endswith(".nersc.gov")
        if not (url := self._given.get(TOKEN_URL, NERSC_TOKEN_URL if at_nersc else "")):
            raise UsageError(f"Outside NERSC, {KEY_FILE} needs {TOKEN_URL} too.")
        return url

    def _assertion(self, audience: str) -> str:
        """The client's proof of itself (RFC 7523). The file is in a form that NERSC's Iris gives:
        PEM, perhaps below the client's id, or a JSON web key, perhaps as `secret` beside that."""
        import jwt  # noqa: PLC0415

        path, now = Path(self._given[KEY_FILE]).expanduser(), int(time.time())
        text = read_text(path).strip()
        try:
            if text.startswith("{"):
                stored = json.loads(text)
                client = stored.get("client_id", "")
                key: Any = jwt.PyJWK(stored.get("secret", stored), "RS256").key
            else:
                client, begin, rest = text.partition("-----BEGIN")
                key = begin + rest
            client = self._given.get(CLIENT_ID, client).strip()
            claims = {"iss": client, "sub": client, "aud": audience, "jti": str(uuid.uuid4())}
            signed = jwt.encode(claims | {"iat": now, "exp": now + 300}, key, algorithm="RS256")
        except (ValueError, TypeError, AttributeError, jwt.PyJWTError):
            raise UsageError(f"{path} is no private RSA key, in PEM or as a JWK.") from None
        if not client:
            raise UsageError(f"Put the client's id on the first line of {path}, or in {CLIENT_ID}.")
        return signed

    def _ask(self, url: str) -> _Grant:
        form = {
            "grant_type": "client_credentials",
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": self._assertion(url),
        }
        try:
            reply = httpx2.post(url, data=form, timeout=60)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise ServiceError(f"{url} did not answer: {error}") from None
        if reply.status_code in (400, 401, 403):
            raise LoginNeeded(
                f"{url} refused the client in {KEY_FILE}: {reply.text[:300]} A client expires, and "
                "works only from the IP addresses that it was made for. Make a new one."
            )
        try:
            return _Grant.model_validate_json(reply.content)
        except ValidationError:
            raise ServiceError(f"{url} answered {reply.status_code}, with no token.") from None
