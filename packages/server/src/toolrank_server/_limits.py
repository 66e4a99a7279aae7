"""The size past which a request is refused."""

MAX_REQUEST_BYTES = 16 * 2**20
RESULT_TOKENS = 25_000
