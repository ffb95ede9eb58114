/** Starting from pictures, clips and sound: each network in Chromium, against upstream. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { openBrowser, openHarness, serve, WASM, WEBGPU } from "../support/browser";
import { cataloguePack, editingCases, editingPacks } from "../support/editing-cases";
import { relativeError } from "../support/measure";
import { talkCases } from "../support/talk-cases";

let browser, host;
beforeAll(async () => {
  [host, browser] = [
    await serve({ ...(await editingPacks()), flashhead: await cataloguePack("flashhead") }),
    await openBrowser(),
  ];
});
afterAll(() => Promise.all([browser.close(), host.close()]));

const cases = [...(await editingCases()), ...(await talkCases()).map((rest) => rest.toSpliced(1, 0, "flashhead"))];

describe.each([
  ["wasm", WASM],
  ["WebGPU", WEBGPU],
])("on %s", (_, device) => {
  let call;
  beforeAll(async () => {
    let page;
    ({ page, call } = await openHarness(browser, host.url));
    await call("start", device);
    return () => page.close();
  });

  test.each(cases)("%s", async (_, model, network, input, expected) => {
    expect(relativeError(await call("network", { model, network, input }), expected)).toBeLessThan(1e-4);
  });
});
