"""The ways in which one server, platform or deployment differs from another."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Options:
    # The model behind a name that hides it, such as a deployment's name or a profile's ARN.
    aliases: dict[str, str] = field(default_factory=dict)

    # Claude's recent models think when the request does not mention thinking, and most cannot be told not to.
    thinks_unasked: bool = False

    # Responses skips the tools and input items that a plain function-calling server does not know.
    functions_only: bool = False

    # How some servers that imitate Chat Completions stream a call.
    omits_call_index: bool = False
    repeats_call_name: bool = False
    finishes_calls_with_stop: bool = False
