"""Which providers there are, and which models each has."""

from attobarn.models import settings
from attobarn.models.hosted import HostedModel


def platforms() -> list[dict[str, str]]:
    """Each provider's name and default model, and whether its key is there."""
    listed, env = [], settings.variables()
    for name, provider in sorted(settings.providers().items()):
        variable = settings.key_variable(name, provider, env)
        key = f"{variable} is {'set' if variable in env else 'not set'}"
        if variable not in env and (provider.api_key_default or provider.api_key_env == ""):
            key = "needs no key"
        listed.append({"name": name, "default_model": provider.default_model, "key": key})
    return listed


def models_of(platform: str) -> list[str]:
    return HostedModel(settings.resolve(f"{platform}:MODEL"), lambda line: None).offered()
