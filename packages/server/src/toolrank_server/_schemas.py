"""The bodies of the REST API. Requests are validated with these; replies are only documented by them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from toolrank.adapter.server import MAX_TOOLS

Caller = Annotated[
    str, Field(max_length=1000, description="One of the key's users, whose examples are kept apart.")
]
Name = Annotated[str, Field(min_length=1, max_length=1000)]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    caller: Caller = ""


class SearchRequest(_Request):
    query: str = Field(examples=["give the customer their money back"])
    k: int | None = Field(None, ge=1, le=MAX_TOOLS, description="Without it, as many as the query needs.")
    max_tokens: int | None = Field(None, ge=1, description="The budget for the hits' definitions.")
    sources: list[str] | None = Field(None, description="Only tools of these sources.")
    ids: list[str] | None = Field(None, description="Only the tools with these ids.")
    wait: bool = Field(False, description="Wait for vectors, rather than answer from keywords.")


class RankRequest(SearchRequest):
    tools: list[dict[str, Any]] | None = Field(
        None,
        max_length=MAX_TOOLS,
        description="MCP, Claude or OpenAI definitions.",
        examples=[[{"name": "create_refund", "description": "Refund a payment."}]],
    )
    tools_digest: str | None = Field(
        None, description="In place of `tools`: the digest of a list sent before."
    )


class CallRequest(_Request):
    name: Name = Field(description="A tool's id, its wire name, or its name if no other has it.")
    arguments: dict[str, Any] | str | None = None


class FeedbackRequest(_Request):
    query: str
    tool_ids: list[Name] = Field(max_length=100, description="The tools that the query should find.")
    from_use: bool = Field(
        False, description="Seen in use, not taught: ids may be of the caller's own tools."
    )


class Definition(BaseModel):
    id: str
    name: str
    source: str
    description: str
    input_schema: dict[str, Any]
    annotations: dict[str, Any] = {}
    examples: list[str] = []
    metadata: dict[str, Any] = {}


class _Match(BaseModel):
    score: float
    named: bool
    terms: list[str]
    similarity: float | None
    example: str | None
    part: str


class SearchHit(_Match, Definition):
    pass


class RankHit(_Match):
    index: int = Field(description="The tool's place in the list that was sent.")
    id: str
    name: str


class _Ranking(BaseModel):
    weak: bool = Field(description="Even the best hit is a poor match.")
    degraded: bool = Field(description="Keywords alone ranked the hits, for want of vectors.")
    tokens_saved: int


class SearchReply(_Ranking):
    hits: list[SearchHit]
    unavailable: dict[str, str] = Field(
        description="Sources that are down, starting or in need of a login, and why."
    )


class RankReply(_Ranking):
    hits: list[RankHit]
    tools_digest: str


class CallReply(BaseModel):
    """The tool's result, as MCP writes it."""

    content: list[dict[str, Any]]
    is_error: bool = Field(alias="isError")
    structured_content: Any = Field(None, alias="structuredContent")
    meta: dict[str, Any] = Field({}, alias="_meta")


class ToolsReply(BaseModel):
    tools: list[Definition]


class HealthReply(BaseModel):
    status: Literal["ok"]
    sources: dict[str, Literal["ready", "starting", "idle", "down", "needs_login"]] = Field(
        description="Those that the key may see. Empty without a key, if the server has keys."
    )


class Problem(BaseModel):
    detail: str
