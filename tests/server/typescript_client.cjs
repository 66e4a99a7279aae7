// Uses server-everything through the gateway with the official client, and prints what it saw.
// The argument is JSON: a URL, or the command that serves stdio.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const types = require("@modelcontextprotocol/sdk/types.js");

async function main(target) {
  const seen = { progress: [] };
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {}, roots: {} } });
  client.setRequestHandler(types.ElicitRequestSchema, () => ({ action: "accept", content: { name: "Ada" } }));
  client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots: [{ uri: "file:///from/client" }] }));
  await client.connect(
    typeof target === "string"
      ? new StreamableHTTPClientTransport(new URL(target))
      : new StdioClientTransport({ command: target[0], args: target.slice(1), env: process.env }),
  );
  const call = (name, args, options) =>
    client.callTool({ name: "call_tool", arguments: { name: `everything/${name}`, arguments: args } }, undefined, options);
  const text = (result) => result.content.map((block) => block.text).join("\n");

  seen.echo = text(await call("echo", { message: "half \ud83d" }));
  seen.search = text(await client.callTool({ name: "search_tools", arguments: { query: "echo a research query" } }));
  const onprogress = (step) => seen.progress.push(step.progress);
  await call("trigger-long-running-operation", { duration: 0.6, steps: 3 }, { onprogress });
  seen.elicited = text(await call("trigger-elicitation-request", {}));
  const link = (await call("get-resource-links", { count: 2 })).content.find((block) => block.uri);
  seen.resource = (await client.readResource({ uri: link.uri })).contents[0].uri === link.uri;
  seen.roots = text(await call("get-roots-list", {}));
  const stop = new AbortController();
  const options = { signal: stop.signal, onprogress: () => stop.abort() };
  await call("trigger-long-running-operation", { duration: 100, steps: 1000 }, options).catch(() => {});
  await call("echo", { message: "still there" });
  await client.close();
  console.log(JSON.stringify(seen));
}

main(JSON.parse(process.argv[2]));
