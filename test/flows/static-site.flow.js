/** Exported sites in a browser that has no JSPI, with weights in pieces on another host. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { BRIEF, openBrowser } from "../support/browser";
import { HUB, scratch } from "../support/files";
import { WHOLE_FIRST_VISIT } from "../support/first-visit";
import { mockPageHub } from "../support/page-hub";
import { listen } from "../support/servers";
import { exportTo, serveWithHeaders, withPaddedPack } from "../support/sites";
import { serveStatic } from "../support/static-host";
import { finished, generate, newPage, POLL } from "../support/studio";

let browser, weights;

beforeAll(async () => {
  [browser, weights] = await Promise.all([openBrowser(), exportTo(scratch(), ...withPaddedPack())]);
  browser.setDefaultTimeout(POLL.timeout);
});
afterAll(() => browser.close());

/** Takes JSPI from a site's workers, and notes which of onnxruntime's builds are fetched. */
function withoutJspi(site, builds) {
  return (path, response) => {
    const [, build] = /threaded\.(jspi|asyncify).*\.(wasm|bin)$/.exec(path) ?? [];
    if (build) builds.add(build);
    if (!/^\/(sw|assets\/stage-.+)\.js$/.test(path)) return false;
    const script = `delete WebAssembly.Suspending;${readFileSync(join(site, path), "utf8")}`;
    return response.setHeader("content-type", "text/javascript").end(script);
  };
}

/** The same for the SDK's worker, which starts from a blob. */
function withoutJspiInBlobs() {
  globalThis.Blob = new Proxy(Blob, {
    construct: (Plain, [parts, options]) =>
      new Plain(/javascript/.test(options?.type) ? ["delete WebAssembly.Suspending;", ...parts] : parts, options),
  });
}

/** An isolated page on an origin of its own. */
async function otherSite(html, ...scripts) {
  const isolation = { "cross-origin-opener-policy": "same-origin", "cross-origin-embedder-policy": "require-corp" };
  const page = await newPage(browser, "globalThis.load = (url) => import(url);", ...scripts);
  await page.goto(
    await listen((_, response) => response.writeHead(200, { "content-type": "text/html", ...isolation }).end(html)),
  );
  return page;
}

test("the app makes a clip offline", async () => {
  const builds = new Set();
  const { url, stop } = await serveStatic(weights, withoutJspi(weights, builds));
  const page = await newPage(browser, "globalThis.load = (url) => import(url);", WHOLE_FIRST_VISIT);
  await page.goto(url);
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  await page.evaluate(async () => {
    const { createTabreel } = await globalThis.load(new URL("sdk.js", location.href).href);
    await (await createTabreel({ models: "models/" })).download("starter").result;
  });
  await (await browser.newCDPSession(page)).send("Network.clearBrowserCache");
  stop();
  await page.reload();
  await generate(page, { Prompt: "a red ball" });
  await finished(page);
  expect([...builds]).toEqual(["asyncify"]);
});

test("another site's widget and SDK make clips from a pack at --models-url", async () => {
  const [builds, other] = [new Set(), await serveWithHeaders(weights)];
  const site = await exportTo(scratch(), "--models-url", `${other.url}models/`, "--no-hub");
  const { url } = await serveWithHeaders(site, withoutJspi(site, builds));
  const html = `<script type="module" src="${url}embed.js"></script><tab-reel model="padded"></tab-reel>`;
  const page = await otherSite(html, withoutJspiInBlobs);
  const made = await page.evaluate(
    async ([url, request]) => {
      await customElements.whenDefined("tab-reel");
      const framed = await document.querySelector("tab-reel").generate(request);
      const { createTabreel } = await globalThis.load(`${url}sdk.js`);
      const reel = await createTabreel({ models: `${url}models/`, storeWeights: false });
      const own = await reel.generate({ ...request, model: "padded", seed: 2 }).result;
      const clips = [framed, own].map(({ video, settings }) => `${settings.model} ${video.type}`);
      return { clips, ids: (await reel.models()).map(({ id }) => id) };
    },
    [url, BRIEF],
  );
  expect(made).toEqual({ clips: Array(2).fill("padded video/mp4"), ids: ["starter", "padded"] });
  expect([...builds]).toEqual(["asyncify"]);
});

test("an install from the site's mirror waits out a rate limit, and says so", async () => {
  let refusals = 0;
  const limit = { ratelimit: '"resolvers";r=0;t=1', "access-control-expose-headers": "ratelimit" };
  const hub = await mockPageHub(HUB, {
    intercept: (_path, _request, response) => !refusals++ && response.writeHead(429, limit).end(),
  });
  const { url } = await serveWithHeaders(await exportTo(scratch(), "--hub", hub.url));
  const page = await otherSite("");
  const outcome = await page.evaluate(async (url) => {
    const { createTabreel } = await globalThis.load(`${url}sdk.js`);
    const job = (await createTabreel({ models: `${url}models/` })).install("rife");
    const notices = [];
    job.on("notice", ({ code, message }) => void notices.push(`${code}: ${message}`));
    return { id: (await job.result).id, notices };
  }, url);
  const notice = `waiting: ${new URL(hub.url).host} is limiting requests. Waiting 1 s.`;
  expect(outcome).toEqual({ id: "rife", notices: [notice] });
});
