/** The product's own client in Chromium. */
import { join } from "node:path";
import { launchChrome } from "../../server/chrome";
import { startHost } from "../../server/host";
import { buildHarness } from "../support/build-harness";
import { writeStandInPack } from "../support/stand-in-pack";
import { WITH_DEFAULT_LIMITS, WITHOUT_ARITHMETIC } from "../support/workers";
import { LATENTS } from "./shared";

const STARTER = join(import.meta.dirname, "../../public/models/starter");

/** `use` gets a function that opens the harness after running the given scripts. */
async function withBrowser(scratch, use) {
  const packs = new Map([
    ["wan", writeStandInPack(join(scratch, "wan"))],
    ["starter", STARTER],
  ]);
  const host = await startHost({
    app: await buildHarness(join(scratch, "harness")),
    packs: () => packs,
    onError: console.error,
  });
  const flags = [
    "--enable-blink-features=ForceEagerMeasureMemory",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ];
  const browser = await launchChrome("", flags);
  try {
    return await use(async (...scripts) => {
      for (const page of browser.pages().slice(1)) await page.close();
      const page = await browser.newPage();
      for (const script of scripts) await page.addInitScript(script);
      await page.goto(host.url);
      return (name, input) => page.evaluate(([name, input]) => globalThis.harness[name](input), [name, input]);
    });
  } finally {
    await Promise.all([browser.close(), host.close()]);
  }
}

const JOBS = {
  "832×480×81": { frames: 81 },
  "832×480×81, low memory": { frames: 81, memory: 2 },
  "832×480×33, default limits": { frames: 33, limited: true },
  "832×480×81, default limits, full decoder": { frames: 81, limited: true, decoder: "full" },
};

/** Whole jobs at Wan 2.1's size. A software adapter would need days for their arithmetic, so that is left out.
 * The second step is the first with the preview's decoder beside it, and later ones allocate nothing new. */
export function memory({ scratch }) {
  return withBrowser(scratch, async (open) => {
    const gpuMemory = {};
    for (const [name, { limited, ...fields }] of Object.entries(JOBS)) {
      const call = await open(WITHOUT_ARITHMETIC, limited ? WITH_DEFAULT_LIMITS : "");
      const request = { model: "wan", backend: "webgpu", steps: 2, prompt: `a red ball, ${name}`, ...fields };
      const { gpuBytes: planned, notices } = await call("plan", request);
      const { events, error } = await call("run", { request, previews: true });
      if (error) throw new Error(`${name}: ${error.message}`);
      const retry = events.find(({ code }) => code === "retry");
      if (retry) throw new Error(`${name}: ${retry.message}`);
      const counted = events.findLast(({ name }) => name === "peakGpuBytes").value;
      gpuMemory[name] = { counted, planned, ditResident: !notices.some(({ code }) => code === "streaming") };
      console.error(name, gpuMemory[name]);
    }
    return { peakGpuBytes480p81: gpuMemory["832×480×81"].counted, gpuMemory };
  });
}

export function wasm({ scratch }) {
  return withBrowser(scratch, async (open) => {
    const call = await open();
    const passes = await call("timePasses", { device: { backend: "wasm" }, latentShape: LATENTS });
    return { wasm: { blockSeconds: Math.min(...passes.slice(1)) } };
  });
}

/** The memory of the page and its workers after collection, in one decode of ten times the usual length. */
export function heap({ scratch }) {
  return withBrowser(scratch, async (open) => {
    const call = await open();
    return {
      hostMemory: await call("weighDecode", { size: { width: 832, height: 480 }, frames: 330, at: [33, 165, 329] }),
    };
  });
}
