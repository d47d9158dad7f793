"""Settings of the HTTP API."""

import re
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from ngg_stream.errors import UsageError

USUAL_PORT = 8080
_TOKEN = re.compile(r"[!-~]{16,}")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class ApiSettings(Struct, frozen=True, kw_only=True):
    """The HTTP API and its console."""

    api_host: Annotated[
        str, Meta(min_length=1, description="The address to listen on; off loopback, set a token.")
    ] = "127.0.0.1"
    api_port: Annotated[
        Annotated[int, Meta(ge=0, le=65535)] | None,
        Meta(description=f"The port; 0 takes a free one. Unset: {USUAL_PORT}."),
    ] = None
    api_token: Annotated[
        str, Meta(description="The bearer token, of 16 characters or more. Unset: a random one.")
    ] = ""
    allowed_hosts: Annotated[
        tuple[str, ...], Meta(description="Names that the Host header may have, besides loopback.")
    ] = ()
    repository: Annotated[
        str, Meta(description="The folder that holds collections of documents to retrain from.")
    ] = ""
    permits: Annotated[
        int, Meta(ge=1, le=1000, description="Requests in hand at once; any more get 429.")
    ] = 32

    def __post_init__(self) -> None:
        if self.api_token and not _TOKEN.fullmatch(self.api_token):
            raise UsageError("api_token needs 16 or more ASCII characters, with no spaces")
        if self.exposed and not self.api_token:
            raise UsageError(
                f"{self.api_host} is not loopback, so the API needs a token: "
                "set NGG_API_TOKEN or NGG_API_TOKEN_FILE"
            )
        if self.repository and not Path(self.repository).is_dir():
            raise UsageError(f"the repository {self.repository} is not a folder")

    def __repr__(self) -> str:
        return f"ApiSettings(api_host={self.api_host!r}, api_port={self.api_port}, ...)"

    @property
    def exposed(self) -> bool:
        """Whether other machines may be able to connect."""
        return not is_loopback(self.api_host)
