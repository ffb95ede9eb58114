/** Each network in real Chromium, against outputs recorded from upstream on small random weights. */
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { openBrowser, openHarness, serve, WASM, WEBGPU } from "../support/browser";
import { withFullWidthTinyAutoencoder } from "../support/editing-cases";
import { FIXTURES, packOf, readJson, readTensors, WAN } from "../support/files";
import { relativeError } from "../support/measure";

const TOLERANCE = 1e-4;
const recorded = await readTensors(join(FIXTURES, "networks.safetensors"));
const prompts = readJson(FIXTURES, "prompts.json");
let browser, host;

beforeAll(async () => {
  // The stand-ins' matrices lie on a 4-bit grid, so the quantised pack has to be as exact as the other.
  host = await serve({
    exact: await packOf(withFullWidthTinyAutoencoder("taehv.json")),
    quantised: await packOf(WAN, "int8"),
  });
  browser = await openBrowser();
});
afterAll(() => Promise.all([browser.close(), host.close()]));

const BOTH = ["exact", "quantised"];

describe.each([
  { name: "wasm", device: WASM, models: BOTH, decoders: true },
  { name: "WebGPU", device: WEBGPU, models: BOTH, decoders: true },
  {
    name: "WebGPU with plain attention and no JSPI",
    device: { ...WEBGPU, fusedAttention: false },
    models: ["quantised"],
    jspi: false,
  },
])("on $name", ({ device, models, decoders, jspi = true }) => {
  let call;
  beforeAll(async () => {
    let page;
    ({ page, call } = await openHarness(browser, host.url, jspi ? undefined : () => delete WebAssembly.Suspending));
    await call("start", device);
    return () => page.close();
  });

  test.each(models)("UMT5 matches Transformers with %s weights", async (model) => {
    const indices = [0, 3, prompts.length - 1];
    const embeddings = await call("encodeText", { model, prompts: indices.map((index) => prompts[index].prompt) });
    for (const [position, index] of indices.entries()) {
      expect(relativeError(embeddings[position], recorded[`text.${index}`].data)).toBeLessThan(TOLERANCE);
    }
  });

  test.each(models)("the DiT matches Diffusers with %s weights", async (model) => {
    const input = { model, latents: recorded["dit.latents"], timestep: recorded["dit.timestep"].data[0] };
    // A longer second text changes how many rows stand for the padding, which must not change the result.
    const texts =
      model === "exact" ? [recorded["dit.text"]] : [recorded["dit.text"], recorded[`text.${prompts.length - 1}`]];
    expect(relativeError(await call("velocity", { ...input, texts }), recorded["dit.velocity"].data)).toBeLessThan(
      TOLERANCE,
    );
  });

  if (decoders) {
    test("the full decoder matches Diffusers", async () => {
      const frames = await call("decode", { model: "exact", kind: "full", latents: recorded["vae.latents"], count: 9 });
      expect(relativeError(frames, recorded["vae.frames"].data)).toBeLessThan(TOLERANCE);
    });

    test("the tiny decoder matches TAEHV", async () => {
      const { latents, frames } = await readTensors(join(FIXTURES, "taehv.safetensors"));
      const decoded = await call("decode", { model: "exact", kind: "tiny", latents, count: 9 });
      expect(relativeError(decoded, frames.data)).toBeLessThan(TOLERANCE);
    });
  }

  if (device.backend === "webgpu") {
    test("an operator with no WebGPU kernel is refused, not run on the CPU", async () => {
      await expect(call("compileCpuOnlyOperator")).rejects.toThrow(/fallback to CPU/);
    });
  } else {
    test("attention in chunks equals attention in one piece", async () => {
      const whole = await call("largeAttention", { fusedAttention: true, holdsScores: false });
      expect(whole.chunked).toBe(false);
      for (const fusedAttention of [true, false]) {
        const { chunked, output } = await call("largeAttention", { fusedAttention, holdsScores: true });
        expect(chunked).toBe(true);
        expect(relativeError(output, whole.output)).toBeLessThan(1e-5);
      }
    });
  }
});
