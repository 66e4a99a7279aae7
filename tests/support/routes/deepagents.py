"""`create_deep_agent`, with the middleware in a harness profile."""

from support.langchain_agents import deep_agent, langchain_tools
from support.routes import langgraph


class Agent(langgraph.Agent):
    own_tools = ("task", "ls", "read_file", "write_file", "edit_file", "delete", "glob", "grep")

    def offer(self, tools):
        tools = langchain_tools(self.run, tools)
        self.graph = deep_agent(self.model, tools, self.middleware, checkpointer=self.saver)
