/** A creator's flows. */
import { cpSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { APP_FOLDER } from "../../server/files";
import { openBrowser, serve } from "../support/browser";
import { readMp4 } from "../support/ffmpeg";
import { FIXTURES, readJson, scratch, STARTER } from "../support/files";
import { WHOLE_FIRST_VISIT } from "../support/first-visit";
import { readStoredData, restoreStoredData } from "../support/stored-data";
import * as studio from "../support/studio";
import { writeSyntheticPack } from "../support/synthetic-pack";
import { patchWorkers } from "../support/workers";

const { choose, downloadBy, drop, expectAccessible, fill, finished, galleryOf, generate, goTo, POLL, press, rowsOf } =
  studio;
let browser, host;

beforeAll(async () => {
  host = await serve({ starter: STARTER, wan: writeSyntheticPack(join(scratch(), "wan")) }, APP_FOLDER);
  browser = await openBrowser();
  browser.setDefaultTimeout(POLL.timeout);
});
afterAll(() => Promise.all([browser.close(), host.close()]));

const open = (...scripts) => studio.openStudio(browser, host, ...scripts);
const valueOf = (page, label) => page.getByLabel(label, { exact: true }).inputValue();
const { confirm, WITHOUT_STARTER } = studio;
const isBlob = (path) => path.includes("/blobs/");

test("by keyboard alone, an example makes a clip, with a moving preview, time remaining, a pause and metrics", async () => {
  const { page } = await open(() => {
    globalThis.asked = [];
    navigator.storage.persist = async () => globalThis.asked.push("persist");
    navigator.wakeLock.request = async () => (
      globalThis.asked.push("awake"),
      { release: () => globalThis.asked.push("asleep") }
    );
  });
  await page.getByText("Fits this device").waitFor();
  expect(await page.getByLabel("Steps").isVisible()).toBe(false);
  await expectAccessible(page);
  const tabTo = async (text, isTime = () => true) => {
    for (let presses = 0; (await page.evaluate(() => document.activeElement.textContent)) !== text; presses++) {
      expect(presses).toBeLessThan(60);
      await page.keyboard.press("Tab");
    }
    await page.waitForFunction(isTime);
    await page.keyboard.press("Enter");
  };
  await tabTo("a red balloon moving up over the sea at sunset");
  await page.getByRole("button", { name: "Pause" }).waitFor();
  // A locator looks twice a second, and a step can take less.
  await tabTo("Pause", () => /Step \d/.test(document.body.textContent));
  await page.getByText("Paused on").waitFor();
  await expect.poll(() => page.getByText(/About \d+ s left/).count()).toBe(1);

  await tabTo("Metrics");
  await page.getByRole("img", { name: /^Weight norm: ([\d.]+(, |$)){6}/ }).waitFor();
  const progress = () => page.getByRole("progressbar", { name: "Denoise" }).getAttribute("aria-valuenow");
  const before = await progress();
  await expectAccessible(page);
  const seen = new Set();
  await expect
    .poll(async () => seen.add(await page.getByLabel("Preview").evaluate((canvas) => canvas.toDataURL())).size, POLL)
    .toBeGreaterThan(2);
  expect(await progress()).toBe(before);
  expect(await page.evaluate(() => globalThis.asked)).toEqual(["persist", "awake"]);

  await tabTo("Resume");
  await finished(page);
  await expect.poll(() => page.evaluate(() => globalThis.asked.at(-1)), POLL).toBe("asleep");
  const { metrics, weightNorms } = JSON.parse(await downloadBy(page, () => press(page, "Export JSON")));
  const count = (name) => metrics.filter((metric) => metric.name === name && metric.value > 0).length;
  expect(["stageSeconds", "stepSeconds", "latentNorm", "velocityNorm"].map(count)).toEqual([3, 8, 8, 8]);
  expect(weightNorms).toHaveLength(6);
});

test("before any download it gives the size, the time and whether the model fits; presets follow the model", async () => {
  const { page, requests } = await open(WITHOUT_STARTER, WHOLE_FIRST_VISIT);
  await fill(page, { Model: "wan" });
  await page.getByText(/About [\d.]+ (min|h) on the CPU, after a download of 16.8 MB/).waitFor();
  const sizes = [];
  for (const shape of ["9:16", "1:1", "16:9"]) {
    await page.getByRole("radio", { name: shape }).check();
    sizes.push(`${await valueOf(page, "Width")}x${await valueOf(page, "Height")}`);
  }
  expect(sizes).toEqual(["480x832", "624x624", "832x480"]);
  await page.getByLabel("Length").selectOption({ label: "5 s" });
  expect(await valueOf(page, "Frames")).toBe("81");
  await fill(page, { "GPU memory": 2, Width: 3200, Height: 3200, Frames: 1, Decoder: "full" });
  await page.getByText("It is made at 624×624, and Export enlarges it").waitFor();
  await fill(page, { "Generate at this size anyway": true });
  await page.getByText(/This will not run: The full decoder .* does not fit 2.00 GB/).waitFor();
  expect(requests.filter(isBlob)).toEqual([]);
});

test("three variations each carry their own seed and settings, and the third file remakes the same frames", async () => {
  const prompt = 'a red ball </tabreel:Settings> R&amp;D "夜"';
  const { page } = await open();
  await generate(page, { Prompt: prompt, Variations: 3 });
  const clips = await galleryOf(page, 3);
  await expectAccessible(page);
  const files = [];
  for (const clip of await clips.all()) files.push(await downloadBy(page, () => press(clip, "Download")));
  const seeds = files.map((file) => /"seed":(\d+)/.exec(file)[1]);
  expect(new Set(seeds).size).toBe(3);
  expect(String(files[0])).toContain("digitalsourcetype/trainedAlgorithmicMedia");

  const other = (await open()).page;
  await fill(other, {});
  await drop(other, Buffer.from("not a video"), "notes.mp4");
  expect(await other.getByRole("alert").textContent()).toContain("has no Tabreel settings");
  await drop(other, files[0], "clip.mp4");
  await other.getByText("settings are in the form").waitFor();
  expect([await valueOf(other, "Prompt"), await valueOf(other, "Seed")]).toEqual([prompt, seeds[0]]);
  await fill(other, { "Leave my words out of the MP4 file": true });
  await press(other, "Generate");
  await finished(other);
  const remade = await downloadBy(other, () => other.getByRole("link", { name: "Download" }).click());
  expect((await readMp4(remade)).frames).toEqual((await readMp4(files[0])).frames);
  expect([remade.includes("red ball"), remade.includes(`"seed":${seeds[0]}`)]).toEqual([false, true]);
});

test("the gallery remakes, varies and deletes, and its zip brings everything to another browser", async () => {
  const { page } = await open();
  await generate(page, { Prompt: "a blue kite", Seed: 7 });
  await press((await galleryOf(page, 1)).first(), "Vary");
  const clips = await galleryOf(page, 2);
  expect(await clips.first().innerText()).not.toMatch(/seed 7\b/);
  const zip = await downloadBy(page, () => press(page, "Export everything"));
  const file = await downloadBy(page, () => press(clips.last(), "Download"));
  await confirm(clips.first(), "Delete");
  await galleryOf(page, 1);

  const other = (await open()).page;
  await goTo(other, "Gallery");
  const importZip = (buffer) =>
    choose(other, "Open a clip or a zip", { name: "a.zip", mimeType: "application/zip", buffer });
  const damaged = Buffer.from(zip).fill(0, zip.indexOf(file) + 100, zip.indexOf(file) + 200);
  await importZip(damaged);
  expect(await other.getByRole("alert").textContent()).toContain("not a Tabreel library");
  expect(await rowsOf(other, "Clips").count()).toBe(0);
  for (const added of [2, 0]) {
    await importZip(zip);
    await other.getByText(`Imported ${added} of 2 clips`).waitFor();
  }
  const imported = await galleryOf(other, 2);
  expect(await downloadBy(other, () => press(imported.last(), "Download"))).toEqual(file);
  await press(imported.last(), "Remake");
  await expect.poll(() => valueOf(other, "Seed"), POLL).toBe("7");
  expect([await valueOf(other, "Prompt"), await valueOf(other, "Width")]).toEqual(["a blue kite", "32"]);
});

test("of two tabs one does the work and the other says that it waits; queued jobs can be reordered", async () => {
  const { page, url, requests } = await open();
  await generate(page, { Prompt: "a red ball", Steps: 200 });
  await page.getByText(/Step \d/).waitFor();
  await press(page, "Pause");
  const second = await studio.newPage(browser);
  await second.goto(url);
  await generate(second, { Prompt: "a blue ball" });
  await second.getByText("Waiting for another job").waitFor();

  for (const Prompt of ["a red star", "a white kite", "a white ball"]) await generate(second, { Prompt });
  const queue = rowsOf(second, "Queue");
  await press(queue.filter({ hasText: "white kite" }), "Move up");
  await press(queue.filter({ hasText: "white ball" }), "Remove");
  await expect
    .poll(() => queue.locator(".one-line").allTextContents(), POLL)
    .toEqual(["a red ball", "a white kite", "a red star"]);
  await press(page, "Cancel");
  expect((await (await galleryOf(page, 3)).locator(".prompt").allTextContents()).sort()).toEqual([
    "a blue ball",
    "a red star",
    "a white kite",
  ]);
  expect(requests.filter(isBlob)).toHaveLength(readdirSync(join(STARTER, "blobs")).length);
});

test("the storage page downloads, verifies, imports and deletes; evicted weights are fetched again, with a notice", async () => {
  const { page, requests } = await open(WITHOUT_STARTER);
  await goTo(page, "Storage");
  const starter = rowsOf(page, "Models").first();
  await press(starter, "Download");
  await starter.getByText("7.7 MB · works offline").waitFor();
  await expectAccessible(page);
  await press(starter, "Verify");
  await page.getByText("All 6 stored parts").waitFor();

  const [{ sha256, bytes }] = readJson(STARTER, "manifest.json").parts.dit.blobs;
  await page.evaluate(
    async ([name, bytes]) => {
      const folder = await (await navigator.storage.getDirectory()).getDirectoryHandle("tabreel-blobs");
      for (const file of [name, "f".repeat(64)]) {
        await new Blob([new Uint8Array(bytes)])
          .stream()
          .pipeTo(await (await folder.getFileHandle(file, { create: true })).createWritable());
      }
    },
    [sha256, bytes],
  );
  await press(starter, "Verify");
  await page.getByText("1 of 6 stored parts").waitFor();
  await confirm(rowsOf(page, "Everything else").filter({ hasText: "Unused weights" }), "Delete");
  await page.getByText("Unused weights", { exact: true }).waitFor({ state: "detached" });
  requests.length = 0;
  await goTo(page, "Create");
  await generate(page, {});
  await finished(page);
  expect(await page.getByRole("status").innerText()).toContain("no longer in the browser's storage");
  expect(requests.filter(isBlob)).toEqual([`/models/starter/blobs/${sha256}`]);

  await goTo(page, "Storage");
  const [clips, cache] = ["Clips", "Cache"].map((hasText) => rowsOf(page, "Everything else").filter({ hasText }));
  await cache.getByText(/^[1-9]\d* kB/).waitFor();
  await press(cache, "Clear");
  await cache.getByText(/^0 kB/).waitFor();
  await confirm(starter, "Delete");
  await starter.getByText("Not stored").waitFor();
  await expect.poll(() => clips.innerText()).toContain("1 in the gallery");

  const folder = join(scratch(), "my pack");
  cpSync(STARTER, folder, { recursive: true });
  writeFileSync(join(folder, "blobs", sha256), Buffer.alloc(bytes));
  await choose(page, "Import a pack's folder", folder);
  expect(await page.getByRole("alert").textContent()).toContain(`${sha256} is damaged`);
  await starter.getByText("Not stored").waitFor();
  cpSync(STARTER, folder, { recursive: true });
  await choose(page, "Import a pack's folder", folder);
  await page.getByText("is imported").waitFor();
  requests.length = 0;
  await goTo(page, "Create");
  await fill(page, { Model: "my-pack" });
  await generate(page, {});
  await galleryOf(page, 2);
  expect(requests.filter((path) => isBlob(path) || path.includes("my-pack"))).toEqual([]);
});

test("with too little quota it says what is needed and offers deletion; a full disk later does not stop the job", async () => {
  const { page, url } = await open(WITHOUT_STARTER, WHOLE_FIRST_VISIT);
  const devtools = await browser.newCDPSession(page);
  const usage = () => page.evaluate(async () => (await navigator.storage.estimate()).usage);
  const setQuota = (quotaSize) =>
    devtools.send("Storage.overrideQuotaForOrigin", { origin: new URL(url).origin, quotaSize });
  await page.evaluate(() => navigator.serviceWorker.ready);
  await setQuota((await usage()) + 2e6);
  await generate(page, {});
  expect(await page.getByRole("alert").textContent()).toMatch(/This model needs [\d.]+ MB.*Delete[^]*storage-full/);
  await page.getByRole("link", { name: "See what is stored" }).click();
  await setQuota(1e9);
  await press(rowsOf(page, "Models").first(), "Download");
  await page.getByText("works offline").waitFor();

  // Chromium remembers its last quota check for a while, so from here on the refusals are ours.
  const refuseWrites = () => {
    const refuse = () => {
      throw new DOMException("", "QuotaExceededError");
    };
    IDBObjectStore.prototype.put = refuse;
    if (globalThis.FileSystemSyncAccessHandle) globalThis.FileSystemSyncAccessHandle.prototype.write = refuse;
  };
  await page.evaluate(`(${refuseWrites})(); ${patchWorkers(refuseWrites)}`);
  await goTo(page, "Create");
  await press(page, "Try again");
  await page.locator("video").waitFor();
  expect(await page.getByRole("status").innerText()).toMatch(/did not keep the text[^]*put together in memory/);
  expect(await page.getByRole("alert").textContent()).toContain("no room for this clip in the gallery");
});

test("what format 1 stored still opens: browser data, a library's zip and a clip", async () => {
  const stored = join(FIXTURES, "stored-1");
  const { page, url } = await open();
  await restoreStoredData(page, readStoredData(stored), url);
  await page.reload();
  const failed = rowsOf(page, "Queue").filter({ hasText: "a queued job" });
  await press(failed, "Try again");
  await finished(page);
  const clips = await galleryOf(page, 2);
  expect(await clips.allInnerTexts()).toEqual([
    expect.stringMatching(/a queued job\s+small/),
    expect.stringMatching(/a red ball\s+starter · 32×32 · seed 7/),
  ]);
  expect((await readMp4(await downloadBy(page, () => press(clips.last(), "Download")))).frames).toHaveLength(5);

  const other = (await open()).page;
  await goTo(other, "Gallery");
  await choose(other, "Open a clip or a zip", join(stored, "clip.mp4"));
  await expect.poll(() => valueOf(other, "Seed"), POLL).toBe("7");
  await goTo(other, "Gallery");
  await choose(other, "Open a clip or a zip", join(stored, "library.zip"));
  await other.getByText("Imported 1 of 1 clips and 1 of 1 queued jobs").waitFor();
});

test("the benchmark page measures this device and downloads no model", async () => {
  const { page, url, requests } = await open(WITHOUT_STARTER, WHOLE_FIRST_VISIT);
  await page.goto(`${url}bench.html`);
  requests.length = 0;
  await press(page, "Run the benchmark");
  await page.getByText("Measured on").waitFor();
  await expectAccessible(page);
  const { block, clips, wan5b } = JSON.parse(await page.locator("pre").textContent());
  expect(block.flopsPerSecond).toBeGreaterThan(0);
  expect(clips.at(-1)).toMatchObject({ size: "832x480", frames: 81, estimatedSeconds: expect.any(Number) });
  expect(wan5b[0]).toMatchObject({ size: "832x480", frames: 121, estimatedSeconds: expect.any(Number) });
  expect(wan5b[0].teraflops).toSatisfy((work) => work > 470 && work < 500);
  expect(requests.filter((path) => path.startsWith("/models/"))).toEqual([]);
});
