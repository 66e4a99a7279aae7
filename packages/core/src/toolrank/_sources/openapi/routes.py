"""What a tool keeps in `metadata["http"]`, so that it can be called without its spec."""

import re
from typing import NotRequired

from typing_extensions import TypedDict  # pydantic validates only this one on Python 3.11.

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

READ_METHODS = ("GET", "HEAD")
METHODS = (*READ_METHODS, "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY")
PATH_VARIABLE = re.compile(r"\{([^{}]+)\}")
_BINARY = re.compile(
    r"(image|audio|video|font)/.*|application/(.*zip.*|octet-stream|pdf|msword|wasm|x-tar|.*protobuf"
    r"|vnd\.(ms-|openxmlformats|oasis|apache\.parquet).*)"
)

# Headers that carry credentials, frame a request, or tell a server to treat it as another one.
RESERVED_HEADERS = frozenset(
    {"authorization", "proxy-authorization", "cookie"}
    | {"connection", "content-length", "content-type", "expect", "te", "transfer-encoding", "upgrade"}
    | {"forwarded", "host", "x-forwarded-host", "x-original-url", "x-rewrite-url"}
    | {"x-http-method", "x-http-method-override", "x-method-override"}
)

# Where one argument goes. `in` is path, query, header, cookie or body; without a `name` it is the whole body.
Place = TypedDict(
    "Place",
    {
        "in": str,
        "name": str,
        "style": str,
        "explode": bool,
        "media_type": str,
        "file": bool,
        "reserved": bool,
    },
    total=False,
)


class Body(TypedDict):
    media_type: str
    required: NotRequired[bool]  # It is sent even when empty.
    open: NotRequired[bool]  # It takes fields that the spec does not list.


class Route(TypedDict):
    method: str
    path: str
    arguments: dict[str, Place]
    body: NotRequired[Body]
    server: NotRequired[str]  # Only ever suggested to the user, who says where requests go.
    main_server: NotRequired[str]  # The spec's, where the operation has another.
    response_headers: NotRequired[list[str]]  # Those that the spec declares, in lower case.


def is_binary(media_type: str) -> bool:
    essence = media_type.partition(";")[0].strip().lower()
    return bool(_BINARY.fullmatch(essence)) and not essence.endswith(("json", "xml"))


def encoding_of(media_type: str) -> str | None:
    """`JSON`, `FORM` or `MULTIPART`, for the media types that a value can be written as."""
    essence = media_type.partition(";")[0].strip().lower()
    if essence.endswith(("/json", "+json")) or essence == "*/*":
        return JSON
    return essence if essence in (FORM, MULTIPART) else None
