import { readFileSync } from "node:fs";
import { join } from "node:path";
import { inject } from "vitest";

/** An `intercept` for `visitHarness` that runs `code` at the start of every stage worker. */
export function inWorkers(code) {
  return (request, response) => {
    if (!/assets\/stage-.*\.js$/.test(request.url)) return false;
    const headers = { "content-type": "text/javascript", "cross-origin-embedder-policy": "require-corp" };
    return response
      .writeHead(200, headers)
      .end(`(${code})();\n${readFileSync(join(inject("harness"), request.url), "utf8")}`);
  };
}
