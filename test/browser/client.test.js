/** The client with its workers and storage. Each test has an origin of its own, so it starts with nothing stored. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PNG } from "pngjs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { BRIEF, noticesOf, openBrowser, serve, stagesOf, visitHarness } from "../support/browser";
import { readMp4 } from "../support/ffmpeg";
import { copyOf, editTensors, packOf, readJson, STARTER, WAN } from "../support/files";
import { patchWorkers, watchWorkers, workersOf } from "../support/workers";

const { parts } = readJson(STARTER, "manifest.json");
const [DIT_BLOB] = parts.dit.blobs;
const isBlob = (url) => url.includes("/blobs/");
const POLL = { timeout: 60_000 };
let browser, host;

async function damaged(file, name, damage) {
  const folder = copyOf(WAN);
  await editTensors(join(folder, file), (tensors) => damage(tensors[name].data));
  return packOf(folder);
}

beforeAll(async () => {
  const nan = (data) => (data[3] = NaN);
  host = await serve({
    starter: STARTER,
    text: await damaged("text_encoder/model.safetensors", "encoder.block.1.layer.1.DenseReluDense.wo.weight", nan),
    decode: await damaged("vae/diffusion_pytorch_model.safetensors", "decoder.conv_in.weight", nan),
    denoise: await damaged(
      "transformer/diffusion_pytorch_model-00001-of-00002.safetensors",
      "patch_embedding.weight",
      (data) => data.fill(3e38),
    ),
  });
  browser = await openBrowser();
});
afterAll(() => Promise.all([browser.close(), host.close()]));

const visit = (options) => visitHarness(browser, host, options);

test("a new seed starts no text encoder, and after a reload nothing is downloaded or computed again", async () => {
  const { page, run, requests } = await visit({ beforeLoad: watchWorkers });
  const first = await run({});
  expect(await workersOf(page)).toEqual({ started: ["encoder", "dit", "decoder"], alive: ["dit"] });

  const second = await run({ seed: 2 });
  expect(stagesOf(second.events)).toEqual({ text: "cached", denoise: "finished", decode: "finished" });
  expect(await workersOf(page)).toEqual({ started: ["decoder"], alive: ["dit"] });
  expect(second.files).not.toEqual(first.files);

  await page.reload();
  const third = await run({});
  expect([third.files, await workersOf(page)]).toEqual([first.files, { started: [], alive: [] }]);
  expect(requests.filter(isBlob)).toHaveLength(Object.values(parts).flatMap(({ blobs }) => blobs).length);

  expect(stagesOf((await run({ prompt: "a blue ball" })).events)).toEqual({
    text: "finished",
    denoise: "finished",
    decode: "finished",
  });
  await page.evaluate(() => globalThis.reel.dispose());
  expect((await workersOf(page)).alive).toEqual([]);
});

test("onnxruntime is fetched for a page's first worker, and the later ones take its compiled module", async () => {
  const { page, run } = await visit();
  // The host would not see those that the browser's cache answers.
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  expect([(await run({})).files.length, (await run({ prompt: "a blue kite" })).files.length]).toEqual([1, 1]);
  const fetched = (pattern) => requests.filter((url) => pattern.test(url)).length;
  expect([fetched(/\/stage-.*\.js$/), fetched(/\.wasm$/)]).toEqual([5, 1]);
});

test("previews do not change the clip", async () => {
  const [plain, previewed] = [
    await (await visit()).run({}, { frames: true }),
    await (await visit()).run({}, { frames: true, previews: true }),
  ];
  expect(previewed.events.filter(({ type }) => type === "preview").map(({ step }) => step)).toEqual([1, 2]);
  expect(previewed.files).toEqual(plain.files);
});

test.each([
  ["text", /NaN in the weight encoder.block.1.layer.1.DenseReluDense.wo.weight/],
  ["denoise", /in the DiT's output/],
  ["decode", /NaN in the weight decoder.conv_in.weight/],
])("a non-finite value in the %s stage stops the job there", async (stage, message) => {
  const { run } = await visit();
  const { error, files, events } = await run({ model: stage, guidance: 1 }, { previews: true });
  expect(error).toEqual({ code: "non-finite", stage, message: expect.stringMatching(message) });
  expect([files, events.filter(({ type }) => type === "preview")]).toEqual([undefined, []]);
});

describe("cancelling", () => {
  test("a cancel in a long step ends every worker before the step does, and keeps the text", async () => {
    const { page, run } = await visit({ beforeLoad: watchWorkers });
    const { error, events } = await run(
      { size: "512x512", frames: 33 },
      { cancelAt: '"stage":"denoise","task":"running"' },
    );
    expect(error.code).toBe("cancelled");
    expect(events.filter(({ type }) => type === "step")).toEqual([]);
    expect((await workersOf(page)).alive).toEqual([]);
    await expect.poll(() => page.workers().length, POLL).toBe(0);
    expect(stagesOf((await run({})).events)).toEqual({ text: "cached", denoise: "finished", decode: "finished" });
  });

  test("a cancel while decoding keeps the latents", async () => {
    const { run } = await visit();
    expect((await run({}, { cancelAt: '"stage":"decode","status":"started"' })).error.code).toBe("cancelled");
    expect(stagesOf((await run({})).events)).toEqual({ text: "cached", denoise: "cached", decode: "finished" });
  });

  test("a cancel in a download closes it, and keeps the blobs that were verified", async () => {
    let hanging;
    const intercept = (request, response) => request.url.endsWith(DIT_BLOB.sha256) && !hanging && (hanging = response);
    const { page, run, requests } = await visit({ intercept });
    const first = run({});
    const left = () => page.evaluate(async (request) => (await globalThis.reel?.plan(request))?.downloadBytes, BRIEF);
    await expect.poll(left, POLL).toBe(DIT_BLOB.bytes);
    await page.evaluate(() => (globalThis.reel.dispose(), delete globalThis.reel));
    expect((await first).error.code).toBe("cancelled");
    await expect.poll(() => hanging.closed, POLL).toBe(true);

    requests.length = 0;
    expect((await run({})).files).toHaveLength(1);
    expect(requests.filter(isBlob)).toEqual([`/models/starter/blobs/${DIT_BLOB.sha256}`]);
  });
});

test("a web page and a flipped byte are not stored, and only that blob is fetched again", async () => {
  const bytes = readFileSync(join(STARTER, "blobs", DIT_BLOB.sha256));
  const replies = ["<!doctype html>", Buffer.from(bytes).fill(bytes[9] ^ 1, 9, 10)];
  const intercept = (request, response) =>
    request.url.endsWith(DIT_BLOB.sha256) && replies.length > 0 && response.end(replies.shift());
  const [faulty, clean] = [await visit({ intercept }), await visit()];
  expect((await faulty.run({}, { frames: true })).files).toEqual((await clean.run({}, { frames: true })).files);
  const again = Array(2).fill(`/models/starter/blobs/${DIT_BLOB.sha256}`);
  expect(faulty.requests.filter(isBlob).sort()).toEqual([...clean.requests.filter(isBlob), ...again].sort());
});

test("clips have exactly the frames and size that were asked for", async () => {
  const { run } = await visit();
  for (const frames of [1, 2, 16, 80, 83]) {
    const clip = await readMp4((await run({ frames, steps: 1, size: "24x18" })).files[0]);
    expect([clip.frames.length, clip.frames[0].width, clip.frames[0].height]).toEqual([frames, 24, 18]);
  }
  const odd = { size: "333x517", frames: 1, steps: 1 };
  expect(PNG.sync.read(Buffer.from((await run(odd, { frames: true })).files[0]))).toMatchObject({
    width: 333,
    height: 517,
  });
  const { events, files } = await run(odd);
  expect(events[0]).toMatchObject({ code: "size-changed" });
  expect((await readMp4(files[0])).frames[0]).toMatchObject({ width: 334, height: 518 });
});

test.each([
  ["red", [255, 0, 0]],
  ["green", [0, 255, 0]],
  ["grey", [128, 128, 128]],
])("flat %s comes back from FFmpeg within three levels", async (_, colour) => {
  const { call } = await visit();
  const mp4 = Buffer.from(await call("encodeFlatClip", { colour, width: 96, height: 64, frames: 5 }));
  const boxes = [];
  for (let at = 0; at < mp4.length; at += mp4.readUInt32BE(at)) boxes.push(mp4.toString("latin1", at + 4, at + 8));
  expect(boxes).toEqual(["ftyp", "moov", "mdat"]);
  const { stream, frames } = await readMp4(mp4);
  expect(stream).toMatch(/h264 .*yuv420p\(tv, bt709[,)].* 16 fps/);
  expect(frames).toHaveLength(5);
  for (const { data } of frames) {
    expect(
      data.reduce((worst, value, i) => Math.max(worst, Math.abs(value - (colour[i % 4] ?? 255))), 0),
    ).toBeLessThanOrEqual(3);
  }
});

test("without an H.264 encoder the MP4 holds VP9, with a notice", async () => {
  const beforeLoad = patchWorkers(() => {
    const ask = VideoEncoder.isConfigSupported.bind(VideoEncoder);
    VideoEncoder.isConfigSupported = async (config) =>
      config.codec.startsWith("avc") ? { supported: false } : ask(config);
  });
  const { events, files } = await (await visit({ beforeLoad })).run({});
  expect(noticesOf(events).codec).toContain("VP9");
  expect((await readMp4(files[0])).stream).toContain("vp9");
});

test("with no file storage and a cache that cannot be written, the job still finishes and says so", async () => {
  const beforeLoad = () => {
    navigator.storage.getDirectory = () => Promise.reject(new DOMException("", "SecurityError"));
    IDBObjectStore.prototype.put = () => {
      throw new DOMException("", "QuotaExceededError");
    };
  };
  const { events, files } = await (await visit({ beforeLoad })).run({});
  expect(files).toHaveLength(1);
  expect(events.filter(({ code }) => code === "not-stored")).toHaveLength(4);
});

test("the cache drops the entries used longest ago when it is over its budget", async () => {
  const { page } = await visit();
  const kept = await page.evaluate(async () => {
    const cache = new globalThis.harness.TensorCache(1000);
    let now = 0;
    Date.now = () => ++now;
    for (const key of ["a", "b"]) await cache.set(key, { data: new Float32Array(100) });
    await cache.get("a");
    await cache.set("c", [new Blob([new Uint8Array(400)])]);
    return Promise.all(["a", "b", "c"].map(async (key) => (await cache.get(key)) !== undefined));
  });
  expect(kept).toEqual([true, false, true]);
});

test("a result that is over the cache's whole budget is not cached, and evicts nothing", async () => {
  const { page } = await visit();
  const found = await page.evaluate(async () => {
    const cache = new globalThis.harness.TensorCache(1000);
    await cache.set("checkpoint", { data: new Uint8Array([7]) });
    const isStored = await cache.set("large", [new Blob([new Uint8Array(1001)])]);
    return { isStored, large: await cache.get("large"), checkpoint: (await cache.get("checkpoint"))?.data[0] };
  });
  expect(found).toEqual({ isStored: false, large: undefined, checkpoint: 7 });
});
