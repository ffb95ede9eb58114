/** The whole pipeline through the CLI, against the frames that Diffusers made from the same folder. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { flags, tabreel } from "../support/cli";
import { FIXTURES, readFrames, readJson, scratch } from "../support/files";
import { psnr } from "../support/measure";

const CASE = join(FIXTURES, "reference/text-to-video");

async function score(changes) {
  const out = join(scratch(), "frames/");
  const request = { ...readJson(CASE, "request.json"), model: join(CASE, "model"), precision: "fp32", ...changes };
  const { code, stdout, stderr } = await tabreel(["generate", ...flags({ ...request, out, json: true })]);
  expect(code, stderr).toBe(0);
  return { device: JSON.parse(stdout).device, decibels: psnr(readFrames(out), readFrames(join(CASE, "expected"))) };
}

test.each([
  ["webgpu", /^WebGPU/],
  ["wasm", /^WebAssembly/],
])("reaches 45 dB on %s", async (backend, name) => {
  const { device, decibels } = await score({ backend });
  expect(device).toMatch(name);
  expect(decibels).toBeGreaterThanOrEqual(45);
});

test("a wrong word in the negative prompt falls short", async () => {
  expect((await score({ backend: "wasm", "negative-prompt": "blurry, snow" })).decibels).toBeLessThan(45);
});
