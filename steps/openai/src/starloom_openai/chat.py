"""Calls the chat completions API, which OpenAI-compatible servers offer too."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from starloom import ExternalLookup, ModelError, Service, SourceError, Unanswered
from starloom_openai.outputs import Output, read, response_format

if TYPE_CHECKING:
    import httpx2
    import openai

Messages = list[dict[str, str]]

_OPENAI = "https://api.openai.com/v1"
_AZURE_RESOURCE = re.compile(
    r"https://[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.\w+", re.IGNORECASE
)
_OUT_OF_CREDIT = {
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
}
_UNFINISHED = {
    "length": "the answer was cut off; raise `max_tokens`, or ask for less",
    "content_filter": "the service's content filter stopped the answer",
}
_PLAIN_HEADERS = re.compile(r"host|accept(-encoding)?|connection|content-(type|length)|user-agent")


class Chat(Service):
    name = "the chat service"
    install = "starloom[openai]"

    def __init__(
        self,
        step: ExternalLookup,
        request: Mapping[str, Any],
        wording: Sequence[str],
        outputs: Mapping[str, Output],
        max_tokens: int | None,
        api_version: str | None,
    ) -> None:
        if not step.endpoint and api_version:
            raise ModelError("`api_version` is for Azure, and needs its `endpoint`.")
        if not (step.endpoint or step.api_key):
            raise ModelError("OpenAI needs `api_key`, such as ${OPENAI_API_KEY}.", at=("api_key",))
        self._step, self._outputs, self._api_version = step, outputs, api_version
        self._wording = wording
        self._endpoint = step.endpoint or _OPENAI
        self._request = {
            **request,
            **({"response_format": response_format(outputs)} if outputs else {}),
        }
        self._limit = {"max_completion_tokens": max_tokens} if max_tokens else {}

    def identity(self) -> object:
        """The token limit is left out, because only complete answers are cached.

        The prompt's wording is included, so that each prompt's answers expire and can be cleared
        separately.
        """
        types = [(name, str(output.type)) for name, output in self._outputs.items()]
        return [self._endpoint, self._request, types, self._wording]

    def open(self) -> None:
        import openai

        options: dict[str, Any] = {
            "api_key": "set by _set_headers",
            "max_retries": 0,
            "timeout": openai.Timeout(self._step.timeout, connect=min(self._step.timeout, 10)),
            "http_client": openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=not self._step.is_loopback,
                event_hooks={"request": [self._set_headers]},
            ),
        }
        url = self._endpoint
        self._client: openai.OpenAI
        if self._api_version:
            self._client = openai.AzureOpenAI(
                azure_endpoint=url, api_version=self._api_version, **options
            )
        else:
            path = "/openai/v1" if _AZURE_RESOURCE.fullmatch(url) else ""
            self._client = openai.OpenAI(base_url=url + path, **options)

    def close(self) -> None:
        self._client.close()

    def ask(self, questions: Sequence[Any]) -> list[str]:
        import openai

        try:
            reply = self._client.chat.completions.create(
                model=self._request["model"],
                messages=questions[0],
                extra_body=self._request | self._limit,
            )
            finish, message = reply.choices[0].finish_reason, reply.choices[0].message
            refusal, answer = message.refusal, (message.content or "").strip()
        except openai.APIStatusError as error:
            raise self._http_error(error) from None
        except openai.APIConnectionError as error:
            raise self.lost(error) from None
        except (openai.APIError, AttributeError, TypeError, LookupError, ValueError):
            raise self.garbled() from None
        if refusal:
            raise Unanswered("the model refused", str(refusal))
        if finish != "stop":
            raise Unanswered(_UNFINISHED.get(finish, f"the answer is unfinished ({finish})"))
        if not answer:
            raise Unanswered("the answer is empty")
        read(answer, self._outputs)
        return [answer]

    def _set_headers(self, request: httpx2.Request) -> None:
        """Replace the SDK's headers, which would send OPENAI_* values to any server."""
        for name in [name for name in request.headers if not _PLAIN_HEADERS.fullmatch(name)]:
            del request.headers[name]
        key = self._step.api_key and self._step.api_key.get_secret_value()
        if key:
            header = {"api-key": key} if self._api_version else {"Authorization": f"Bearer {key}"}
            request.headers.update(header)

    def _http_error(self, error: openai.APIStatusError) -> Exception:
        status, code = error.status_code, str(error.code or "")
        code = str(error.type or "") if code in ("", str(status)) else code
        detail = str(error.body.get("message", "")) if isinstance(error.body, dict) else ""
        if {code, str(error.type)} & _OUT_OF_CREDIT:
            return SourceError(
                f"The account's credit or spending limit is used up ({code}). Add credit, or "
                "raise the limit, and run again; the answers so far are kept."
            )
        if code in ("model_not_found", "DeploymentNotFound") or status == 404:
            return SourceError(
                f"{self.name.capitalize()} has no model '{self._request['model']}' for this key. "
                "Check `model`, and `endpoint`, which mostly ends in /v1.",
                at=("model",),
            )
        if status == 400 and str(error.param).partition(".")[0] in self._request | self._limit:
            return ModelError(f"{self.name.capitalize()} refuses `{error.param}`: {detail}")
        return self.failure(status, error.response.headers, code, detail)
