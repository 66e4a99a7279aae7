"""The shared conversation rules, on each route."""

from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.base.llms.types import ChatMessage, TextBlock
from llama_index.core.memory import Memory
from llama_index.core.workflow import Context

from support.conversation_suite import ConversationSuite
from support.conversations import unchanged
from support.llamaindex import ask, framework_tools, llm
from toolrank_llamaindex import ToolRetriever, ToolSearchAgent


class Route(ConversationSuite):
    def build(self, llm, tools, **options):
        """The agent, and the workflow that runs it."""
        agent = ToolSearchAgent(llm=llm, tools=tools, loading=self.loading, **options)
        return agent, agent

    def agent(self, model, tools, run, **options):
        agent, workflow = self.build(llm(model), framework_tools(tools, run), **options)

        def new_conversation():
            ctx, memory = Context(workflow), Memory.from_defaults()

            def send(*texts, force=None):
                agent.initial_tool_choice = force
                message = ChatMessage(role="user", blocks=[TextBlock(text=text) for text in texts])
                with unchanged(message):
                    ask(workflow, message, ctx=ctx, memory=memory)

            return send

        return new_conversation


class TestDefault(Route):
    def build(self, llm, tools, **options):
        agent = ToolSearchAgent(llm=llm, tools=tools, **options)
        return agent, agent


class TestBind(Route):
    loading = "bind"


class TestDispatchInAWorkflow(Route):
    def build(self, llm, tools, **options):
        agent, _ = super().build(llm, tools, streaming=False, **options)
        return agent, AgentWorkflow([agent])


class TestToolRetriever(Route):
    # The hook is given the last message alone: no history, no results and no tool_choice.
    can_force = False
    sees_calls = False
    test_a_refused_tool_is_neither_shown_nor_run = (
        ConversationSuite.test_a_refused_tool_is_neither_shown_nor_run
    )
    test_the_access_filter_holds_on_a_short_list_too = (
        ConversationSuite.test_the_access_filter_holds_on_a_short_list_too
    )
    test_a_bare_follow_up_keeps_its_tools = None
    test_a_new_topic_gets_its_tools_and_the_old_ones_stay = None
    test_ten_turns_only_ever_append = None
    test_two_conversations_do_not_mix = None
    test_shadow_mode_changes_nothing_and_reports_what_it_would_hide = None
    test_only_a_successful_call_is_learnt_and_only_on_request = None

    def build(self, llm, tools, **options):
        agent = FunctionAgent(llm=llm, tool_retriever=ToolRetriever(tools, **options))
        return agent, agent
