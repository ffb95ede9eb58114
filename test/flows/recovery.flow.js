/** Faults in the middle of a job, and what a job leaves behind. */
import { join } from "node:path";
import { PNG } from "pngjs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { BRIEF, noticesOf, openBrowser, serve, stagesOf, visitHarness } from "../support/browser";
import { copyOf, editTensors, packOf, STARTER, WAN } from "../support/files";
import { psnr } from "../support/measure";
import { patchWorkers, TRUSTING_THE_ADAPTER, watchWorkers, WITHOUT_ARITHMETIC, workersOf } from "../support/workers";

const POLL = { timeout: 60_000 };
const AS_FRAMES = { frames: true };
let browser, host;

beforeAll(async () => {
  const folder = copyOf(WAN);
  await editTensors(join(folder, "text_encoder/model.safetensors"), (tensors) =>
    tensors["encoder.final_layer_norm.weight"].data.fill(NaN),
  );
  [host, browser] = [await serve({ starter: STARTER, broken: await packOf(folder) }), await openBrowser()];
});
afterAll(() => Promise.all([browser.close(), host.close()]));

const visit = (...beforeLoad) => visitHarness(browser, host, { beforeLoad });
const stepsOf = ({ events }) => events.filter(({ type }) => type === "step").map(({ step }) => step);
const metricOf = ({ events }, name) => events.findLast((event) => event.name === name).value;
const picturesOf = ({ files }) => files.map((bytes) => PNG.sync.read(Buffer.from(bytes)));

/** The DiT's worker dies, or loses its device, in the second step: the first time only, or also when it resumes. */
function faultInSecondStep(options) {
  return patchWorkers(({ lose, always }) => {
    if (self.name !== "dit") return;
    let [resumed, device] = [false];
    addEventListener("message", ({ data }) => (resumed = !!data.argumentList[1]?.value.resume));
    const { createBuffer } = GPUDevice.prototype;
    GPUDevice.prototype.createBuffer = function (descriptor) {
      return createBuffer.call((device = this), descriptor);
    };
    const { postMessage } = MessagePort.prototype;
    MessagePort.prototype.postMessage = function (message, ...rest) {
      const [task, blocks] = message.argumentList?.map(({ value }) => value) ?? [];
      if (task === "running" && blocks === 8 && (always || !resumed)) {
        if (!lose) return self.close();
        device.destroy();
      }
      postMessage.call(this, message, ...rest);
    };
  }, options);
}

test("a worker that dies at step 2 costs that step; repeated deaths give an error, and a reload resumes", async () => {
  const request = { steps: 3 };
  const clean = await (await visit()).run(request, AS_FRAMES);

  const once = await (await visit(faultInSecondStep({}))).run(request, AS_FRAMES);
  expect(noticesOf(once.events)).toMatchObject({ retry: expect.any(String), resumed: "Resuming after step 1 of 3." });
  expect([stepsOf(once), once.files]).toEqual([[1, 2, 3], clean.files]);

  const { page, run } = await visit(`if (!location.search) { ${faultInSecondStep({ always: true })} }`);
  const failed = await run(request, AS_FRAMES);
  expect(failed.error).toEqual({
    code: "device-lost",
    stage: "denoise",
    message: expect.stringContaining("3 times in a row"),
  });
  await page.goto(`${page.url()}?healthy`);
  const resumed = await run(request, AS_FRAMES);
  expect([stepsOf(resumed), resumed.files]).toEqual([[2, 3], clean.files]);
});

test("after a lost device, a job that streams its weights on WebGPU gives the frames that wasm gives whole", async () => {
  const request = { size: "16x32", frames: 1, memory: 0.005 };
  const { run } = await visit(TRUSTING_THE_ADAPTER, faultInSecondStep({ lose: true }));
  const lost = await run({ ...request, backend: "webgpu" }, AS_FRAMES);
  expect(lost.error).toBeUndefined();
  expect(Object.keys(noticesOf(lost.events))).toEqual(expect.arrayContaining(["streaming", "retry", "resumed"]));
  expect(stepsOf(lost)).toEqual([1, 2]);
  expect(metricOf(lost, "peakGpuBytes")).toBeLessThan(5e6);
  const whole = await (await visit()).run({ ...request, memory: 4 }, AS_FRAMES);
  expect(psnr(picturesOf(lost), picturesOf(whole))).toBeGreaterThanOrEqual(45);
});

test("twenty jobs that succeed, fail and are cancelled leave the same memory; so does a new client", async () => {
  const { page, run } = await visit(WITHOUT_ARITHMETIC, TRUSTING_THE_ADAPTER, watchWorkers);
  const gpu = { backend: "webgpu", steps: 1, frames: 1 };
  const kinds = {
    s: (seed) => run({ ...gpu, seed }),
    c: (seed) => run({ ...gpu, seed, steps: 200 }, { cancelAt: '"type":"step"' }),
    f: (seed) => run({ ...gpu, seed, size: "2048x2048", memory: 0.001 }),
    n: (seed) => run({ ...gpu, seed, model: "broken" }),
  };
  const codes = { c: "cancelled", f: "out-of-memory", n: "non-finite" };
  const held = [];
  for (const [seed, kind] of [..."sfsncfsffscnfsfffnfs"].entries()) {
    const result = await kinds[kind](seed);
    expect(result.error?.code).toBe(codes[kind]);
    expect((await workersOf(page)).alive.filter((role) => role !== "dit")).toEqual([]);
    if (kind === "s") held.push(metricOf(result, "gpuBytes"));
  }
  expect(held[0]).toBeGreaterThan(5e6);
  // A warm DiT's second job pools one more small buffer of uniforms.
  expect([new Set(held).size <= 2, Math.max(...held) - held[0] < 100]).toEqual([true, true]);
  expect(held).toHaveLength(6);

  await page.evaluate(() => (globalThis.reel.dispose(), delete globalThis.reel));
  await expect.poll(() => page.workers().length, POLL).toBe(0);
  const locks = async () =>
    (await page.evaluate(() => navigator.locks.query())).held.map(({ name }) => name.split("/")[0]);
  await expect.poll(locks, POLL).toEqual(["tabreel-spools"]);
  expect(metricOf(await kinds.s(99), "gpuBytes")).toBe(held[0]);
});

test("a decoder that runs out of memory goes on in bands; if nothing fits, a retry only decodes", async () => {
  const decoderHas = (bytes) =>
    patchWorkers((limit) => {
      if (self.name !== "decoder") return;
      const { createBuffer } = GPUDevice.prototype;
      let total = 0;
      GPUDevice.prototype.createBuffer = function (descriptor) {
        return createBuffer.call(
          this,
          (total += descriptor.size) > limit ? { ...descriptor, size: 2 ** 40 } : descriptor,
        );
      };
    }, bytes);
  const { page, call, run } = await visit(
    WITHOUT_ARITHMETIC,
    TRUSTING_THE_ADAPTER,
    `if (!location.search) { ${decoderHas(1e6)} }`,
  );
  const request = { backend: "webgpu", size: "256x512", steps: 1, frames: 5 };
  const { gpuBytes } = await call("plan", { ...BRIEF, ...request });

  const starved = await run({ ...request, memory: 0.03 });
  expect(starved.error).toMatchObject({ code: "out-of-memory", stage: "decode" });

  await page.addInitScript(decoderHas(0.7 * gpuBytes));
  await page.goto(`${page.url()}?larger`);
  const retried = await run(request);
  expect(retried.error).toBeUndefined();
  expect(noticesOf(retried.events).retry).toContain("Memory ran out");
  expect([stagesOf(retried.events), stepsOf(retried)]).toEqual([
    { text: "cached", denoise: "cached", decode: "finished" },
    [],
  ]);
});

test("the plan's GPU bytes are within 15% of the count, and another size does not load the DiT again", async () => {
  const { page, call, run } = await visit(WITHOUT_ARITHMETIC, TRUSTING_THE_ADAPTER, watchWorkers);
  const request = { backend: "webgpu", size: "384x384", frames: 17 };
  const { gpuBytes, downloadBytes, estimatedSeconds } = await call("plan", { ...BRIEF, ...request });
  expect([downloadBytes > 5e6, estimatedSeconds > 100]).toEqual([true, true]);
  const counted = metricOf(await run(request, { previews: true }), "peakGpuBytes");
  expect(Math.abs(gpuBytes / counted - 1)).toBeLessThan(0.15);

  await workersOf(page);
  const second = await run({ backend: "webgpu" }, { cancelAt: '"stage":"decode"' });
  expect(stagesOf(second.events).denoise).toBe("finished");
  expect((await workersOf(page)).started).not.toContain("dit");
});

test("an MP4 is streamed to a file with its index first, and a closed page's files are deleted", async () => {
  const { page, run } = await visit();
  const spooled = () =>
    page.evaluate(async () => {
      const shelf = await (await navigator.storage.getDirectory()).getDirectoryHandle("tabreel-spools");
      const files = await Promise.all(
        (await Array.fromAsync(shelf.values())).map((folder) => Array.fromAsync(folder.values())),
      );
      return Promise.all(files.flat().map(async (handle) => (await handle.getFile()).size));
    });
  const mp4 = Buffer.from((await run({ steps: 1 })).files[0]);
  const boxes = {};
  for (let at = 0; at < mp4.length; at += mp4.readUInt32BE(at)) boxes[mp4.toString("latin1", at + 4, at + 8)] = at;
  expect(Object.keys(boxes)).toEqual(["ftyp", "moov", "free", "mdat", "uuid"]);
  expect(await spooled()).toEqual([boxes.uuid]);

  await page.reload();
  expect((await run({ steps: 1 })).files[0]).toEqual([...mp4]);
  expect(await spooled()).toEqual([]);
});
