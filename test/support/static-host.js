import { once } from "node:events";
import { createServer } from "node:http";
import send from "send";
import { onTestFinished } from "vitest";

/** A plain file server with no special headers, which serves `root` under `/some/path/` until it is stopped. */
export async function serveStatic(root, intercept = () => false) {
  const server = createServer((request, response) => {
    const [, path] = /^\/some\/path(\/[^?]*)/.exec(request.url) ?? [];
    if (!path) response.writeHead(404).end();
    else if (!intercept(path, response)) send(request, path, { root }).pipe(response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${server.address().port}/some/path/`, stop };
}
