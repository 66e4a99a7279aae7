"""What the tests of several packages share."""

import pytest

pytest.register_assert_rewrite("support.conversation_suite", "support.conversations")
