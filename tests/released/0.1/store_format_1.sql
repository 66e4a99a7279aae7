-- A store as toolrank 0.1 wrote it. Every later version must open it: never regenerate this file.
BEGIN TRANSACTION;
CREATE TABLE toolrank_examples (
    seq INTEGER PRIMARY KEY, origin TEXT NOT NULL, caller TEXT NOT NULL, tool_id TEXT NOT NULL,
    request BLOB NOT NULL, body TEXT NOT NULL, UNIQUE (caller, tool_id, request));
INSERT INTO "toolrank_examples" VALUES(1,'use','ada','caf\xe9/refund',X'3C96E0676DB82BEFC7F3386C8BFFCD36','["undo that charge","caf\u00e9/refund","ada"]');
CREATE TABLE toolrank_heads (seq INTEGER PRIMARY KEY, model TEXT NOT NULL, head BLOB NOT NULL);
INSERT INTO "toolrank_heads" VALUES(1,'model',X'68656164');
CREATE TABLE toolrank_ledger (
    key BLOB PRIMARY KEY, value BLOB NOT NULL, expires_at DOUBLE PRECISION NOT NULL);
INSERT INTO "toolrank_ledger" VALUES(X'63686174',X'73686F776E',1.01798190736719940184e+11);
CREATE TABLE toolrank_meta (format INTEGER NOT NULL, tools BIGINT NOT NULL, learning BIGINT NOT NULL);
INSERT INTO "toolrank_meta" VALUES(1,1,2);
CREATE TABLE toolrank_sources (
    name TEXT PRIMARY KEY, body TEXT NOT NULL, updated_at DOUBLE PRECISION NOT NULL);
INSERT INTO "toolrank_sources" VALUES('caf\xe9','{"name":"caf\u00e9","config":{"url":"https://shop.example/mcp"}}',1.79819073671849846834e+09);
CREATE TABLE toolrank_tools (
    id TEXT PRIMARY KEY, source TEXT NOT NULL, digest BLOB NOT NULL, body TEXT NOT NULL);
INSERT INTO "toolrank_tools" VALUES('caf\xe9/refund','caf\xe9',X'27021DDD040BEBC9EB9BDEE26E306F89','{"id":"caf\u00e9/refund","name":"refund","description":"Give money back.","input_schema":{"type":"object","properties":{}},"source":"caf\u00e9","examples":["undo it"]}');
CREATE TABLE toolrank_usage (
    caller TEXT NOT NULL, tool_id TEXT NOT NULL, body TEXT NOT NULL, calls BIGINT NOT NULL,
    failures BIGINT NOT NULL, used_at DOUBLE PRECISION NOT NULL, PRIMARY KEY (caller, tool_id));
INSERT INTO "toolrank_usage" VALUES('ada','caf\xe9/refund','["ada","caf\u00e9/refund"]',1,1,1.79819073672058701513e+09);
CREATE TABLE toolrank_vectors (
    seq INTEGER PRIMARY KEY, model TEXT NOT NULL, key BLOB NOT NULL, vector BLOB NOT NULL, UNIQUE (model, key));
INSERT INTO "toolrank_vectors" VALUES(1,'model',X'74657874',X'0000003F000000C08E3237DD');
CREATE INDEX toolrank_tools_source ON toolrank_tools (source);
CREATE INDEX toolrank_ledger_expiry ON toolrank_ledger (expires_at);
CREATE INDEX toolrank_examples_origin ON toolrank_examples (origin, caller, tool_id);
COMMIT;
