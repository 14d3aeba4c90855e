// The official TypeScript client: `client.mjs MODE stdio COMMAND...`, or `client.mjs MODE http URL REDIRECT`.
// Over HTTP it signs in: it prints the login's address, and reads from its input where the browser was sent back to.
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, way, ...rest] = process.argv.slice(2);
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const kept = {};
const authProvider = {
  redirectUrl: rest[1],
  clientMetadata: { client_name: "TypeScript client", redirect_uris: [rest[1]] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
  invalidateCredentials: () => void delete kept.tokens,
  redirectToAuthorization: (url) => console.log(url.href),
};
const newClient = () => new Client({ name: "TypeScript client", version: "1" }, { versionNegotiation: { mode } });
const overHttp = () => new StreamableHTTPClientTransport(new URL(rest[0]), { authProvider });
const isRefusal = (error) => error instanceof UnauthorizedError || Promise.reject(error);

if (way === "http") {
  const first = overHttp();
  await newClient().connect(first).catch(isRefusal);
  await first.finishAuth(new URL((await lines.next()).value).searchParams);
}
const client = newClient();
await client.connect(way === "http" ? overHttp() : new StdioClientTransport({ command: rest[0], args: rest.slice(1) }));
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const [name, args] of JSON.parse((await lines.next()).value)) {
  results.push(await client.callTool({ name, arguments: args }));
}
console.log(JSON.stringify({ tools, results, instructions: client.getInstructions() }));
if (way === "http") {
  await lines.next();
  console.log(JSON.stringify({ refused: await client.callTool({ name: "village_status" }).then(() => false, isRefusal) }));
}
await client.close();
process.exit(0);
