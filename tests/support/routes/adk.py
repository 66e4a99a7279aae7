"""A Google ADK app, with the plugin and a session service."""

import uuid

from google.adk.events import Event
from google.adk.sessions import InMemorySessionService

from support import adk
from support.routes import Program
from support.routes.event_loop import wait_for


class Agent(Program):
    """It holds a session's id, and saves that session's events, from which its state follows."""

    def connect(self):
        self.sessions, self.model = InMemorySessionService(), adk.llm(self.route.model, **self.route.settings)

    def offer(self, tools):
        root = adk.agent(adk.adk_tools(tools, self.run), model=self.model)
        self.runner = adk.runner(root, self.sessions, **self.options)

    def send(self, held, text):
        held = held or uuid.uuid4().hex
        adk.send(self.runner, text, session=held, stream=self.route.stream)
        return held

    def save(self, held):
        session = wait_for(self.sessions.get_session, app_name="app", user_id="u", session_id=held)
        return [event.model_dump_json() for event in session.events]

    def restore(self, saved):
        session = wait_for(self.sessions.create_session, app_name="app", user_id="u")
        for event in saved:
            wait_for(self.sessions.append_event, session, Event.model_validate_json(event))
        return session.id
