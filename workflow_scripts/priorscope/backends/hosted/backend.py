"""The back end for models with an `api` key in the config."""

import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import JsonValue

from priorscope.backends.backend import SCORING_VERSION, Pin, Responder
from priorscope.backends.requests import Chat
from priorscope.common.records import Details
from priorscope.config.models import Api, ModelSetup, ModelSource

# Parameters that change the price, the queue or the provider's records, and no reply.
BILLING = {"service_tier", "priority", "user", "safety_identifier", "metadata", "store", "cache_salt"}
BILLING |= {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}


class HostedBackend:
    computes_here = False
    gives_states = False

    def serves(self, model: ModelSource) -> bool:
        return model.api is not None

    def scores_whole_texts(self, model: ModelSource) -> bool:
        return _api(model).scoring in ("echo", "token_ids")

    def files(self, model: ModelSource) -> list[Path]:
        return []

    def pin(self, model: ModelSource, earlier: Pin | None = None) -> Pin:
        return Pin(source=model.source, revision=model.revision)

    def fetch(self, pin: Pin) -> None:
        """The server holds the weights."""

    def identity(self, model: ModelSetup, pin: Pin) -> Details:
        api = _api(model)
        server = api.pick("base_url", "endpoint", "scoring", "top_logprobs")
        server = _with_parameters(server, api.parameters)
        return {"version": SCORING_VERSION, "source": pin.source, "revision": pin.revision, **server, **model.chat_keys}

    def open(self, model: ModelSetup, pin: Pin, store_folder: Path) -> Responder:
        from priorscope.backends.hosted.client import HostedModel

        return HostedModel(model.source, _api(model), store_folder, Chat(**model.chat_keys))


def stored_as(identity: Details, api: Api, stored: Sequence[Details]) -> Details:
    """Return the identity under which this model's replies are stored. Released ones have the billing keys in them."""
    alike = [each for each in stored if _with_parameters(each, json.loads(str(each.get("parameters", {})))) == identity]
    released = identity | {"parameters": json.dumps(api.parameters, sort_keys=True)}
    return next((each for each in (released, identity, *alike) if each in alike), identity)


def _with_parameters(identity: Details, parameters: dict[str, JsonValue]) -> Details:
    """They are left out if none decides a reply, so that replies stored without any are still found."""
    deciding = {name: value for name, value in parameters.items() if name not in BILLING}
    others = {key: value for key, value in identity.items() if key != "parameters"}
    return others | {"parameters": json.dumps(deciding, sort_keys=True)} if deciding else others


def _api(model: ModelSource) -> Api:
    assert model.api, "`serves` chose this back end"
    return model.api
