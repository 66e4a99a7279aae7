import base64

import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.llms.types import ImageBlock

from scripted_model import call
from support.llamaindex import ask, framework_tools, llm
from toolrank import Injected, Retriever, Toolbox, ToolResult, tool
from toolrank_llamaindex import ToolRetriever, as_llamaindex_tools


def close_account(reason: str, user: Injected[str]) -> str:
    """Close the account."""
    return f"{user}: {reason}"


def test_calls_are_injected_validated_and_approved(model):
    toolbox = Toolbox(
        [close_account], inject={"user": "ada"}, approve=lambda made, _: made.arguments["reason"] != "whim"
    )
    model.script(*(call("close_account", {"reason": reason}) for reason in ("moving", "whim", [1])))
    ask(FunctionAgent(llm=llm(model), tools=as_llamaindex_tools(toolbox)), "Close my account")
    worked, refused, invalid = (result.text for result in model.requests[-1].results)
    assert worked == "ada: moving"
    assert "not approved" in refused
    assert "reason" in invalid
    assert list(model.requests[0].tools[0]["function"]["parameters"]["properties"]) == ["reason"]


def test_a_shared_name_is_told_apart_and_ranked_with_its_id_and_examples():
    def status(source):
        return tool(lambda: source, name="status", source=source, examples=[f"is {source}zilla awake"])

    seen = []
    tools = [*framework_tools(), *as_llamaindex_tools(Toolbox([status("mail"), status("chat")]))]
    retriever = ToolRetriever(tools, retriever=Retriever(mode="keyword"), k=1, on_select=seen.append)
    found, _search, _call = retriever.retrieve("chat/status")
    assert (found.metadata.name, found().content) == ("chat_status", "chat")
    assert [chosen.id for chosen in seen[0].tools] == ["chat/status"]
    assert seen[0].tools[0].examples == ("is chatzilla awake",)


def test_a_retriever_takes_a_toolbox():
    (found,) = ToolRetriever(Toolbox([close_account], inject={"user": "ada"})).retrieve("Close my account")
    assert found(reason="moving").content == "ada: moving"
    assert found().is_error


def test_toolranks_marks_on_plain_functions_are_honoured():
    closing, clock = as_llamaindex_tools([close_account, tool(lambda: "noon", name="clock")])
    assert list(closing.metadata.get_parameters_dict()["properties"]) == ["reason"]
    assert (clock.metadata.name, clock().content) == ("clock", "noon")


@pytest.mark.anyio
async def test_images_become_image_blocks():
    image = b"GIF89a\x01\x00\x01\x00"
    block = {"type": "image", "data": base64.b64encode(image).decode(), "mimeType": "image/gif"}
    (camera,) = as_llamaindex_tools(Toolbox([tool(lambda: ToolResult([block]), name="camera")]))
    (shown,) = [block for block in (await camera.acall()).blocks if isinstance(block, ImageBlock)]
    assert shown.resolve_image().read() == image
