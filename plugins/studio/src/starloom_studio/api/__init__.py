"""The endpoints that the pages call. Each returns plain JSON, or a file to download."""

from pydantic import BaseModel, ConfigDict


class ApiRequest(BaseModel):
    """The base class of the arguments of an endpoint."""

    model_config = ConfigDict(extra="forbid", frozen=True)
