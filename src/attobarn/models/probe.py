"""Whether a model can be reached, found out at no cost."""

from pathlib import Path

from attobarn.errors import UsageError
from attobarn.models import connect, settings
from attobarn.models.relay import RelayModel, is_served

SECONDS = 15


def configured_providers() -> list[str]:
    """Those that the user has given a key, an address or any setting."""
    known, given = settings.providers(), settings.variables()
    packaged = settings.packaged_providers()
    return [
        name
        for name, provider in known.items()
        if provider != packaged.get(name)
        or {provider.api_key_env, settings.variable(name, "BASE_URL")} & given.keys()
    ]


def probe(spec: str) -> str:
    """What was found to work. UsageError, with the cure, for what does not."""
    if spec.startswith(("replay:", "relay:")):
        model = connect(spec, base=Path())
        if isinstance(model, RelayModel) and not is_served(model.spool):
            raise UsageError(
                f"Nobody serves it. On a machine with a network, run: attobarn relay serve "
                f"{model.spool.folder} --model PROVIDER:MODEL"
            )
        return "is there"
    endpoint = settings.resolve(f"{spec}:any" if spec in settings.providers() else spec)
    if endpoint.litellm:
        return "its settings are complete; it goes through litellm, and was not contacted"
    import openai

    url = endpoint.base_url
    try:
        with openai.OpenAI(
            base_url=url, api_key=endpoint.key or "none", max_retries=0, timeout=SECONDS
        ) as client:
            client.get("/models", cast_to=str)
    except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
        raise UsageError(
            f"{url} denied access (HTTP {error.status_code}). Check {endpoint.key_name}, and that "
            "the provider admits this network."
        ) from None
    except openai.APIStatusError as error:
        raise UsageError(
            f"{url}/models gave HTTP {error.status_code}. Check the base_url, or try again later."
        ) from None
    except openai.APIError:
        raise UsageError(
            f"{url} cannot be reached. Check the base_url; on a machine with no network, use "
            "--model relay:DIR, and `attobarn relay serve DIR` on a login node."
        ) from None
    return f"{url} answers"
