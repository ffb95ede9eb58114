/** Nothing is lost, in a profile on disk or in a private one, whose IndexedDB keeps only views of a Blob's files. */
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { APP_FOLDER } from "../../server/files";
import { readArchive } from "../../src/ui/studio/archive";
import { openBrowser, openHarness, serve } from "../support/browser";
import { FIXTURES, scratch, STARTER } from "../support/files";
import { WHOLE_FIRST_VISIT } from "../support/first-visit";
import { promptsOf, refuseClipsWhenFull, setFull } from "../support/library";
import { proxy } from "../support/servers";
import * as studio from "../support/studio";

const { choose, confirm, downloadBy, galleryOf, generate, goTo, newPage, POLL, press, rowsOf } = studio;
const PICTURE = join(FIXTURES, "media/upright.png");
const LORA = join(FIXTURES, "lora/style.safetensors");
const profiles = {};
let host, harness;

beforeAll(async () => {
  host = await serve({ starter: STARTER }, APP_FOLDER);
  harness = await serve({ starter: STARTER });
  profiles["on disk"] = await openBrowser();
  profiles["private"] = await profiles["on disk"].browser().newContext();
  for (const profile of Object.values(profiles)) profile.setDefaultTimeout(POLL.timeout);
});
afterAll(() => Promise.all([profiles["on disk"].close(), host.close(), harness.close()]));

/** The gallery has just these clips, and each plays to its end. */
async function expectToPlay(page, prompts) {
  await goTo(page, "Gallery");
  await expect.poll(async () => (await promptsOf(page)).sort(), POLL).toEqual(prompts.toSorted());
  for (const card of await rowsOf(page, "Clips").all()) {
    await card.scrollIntoViewIfNeeded();
    await card.locator("video[src], .broken").waitFor();
    const seconds = await card.evaluate(async (card) => {
      const video = Object.assign(document.createElement("video"), { muted: true });
      video.src = card.querySelector("video").src;
      video.playbackRate = 16;
      await Promise.all([video.play(), new Promise((ended) => (video.onended = ended))]);
      return video.currentTime;
    });
    expect(seconds).toBeCloseTo(5 / 16, 2);
  }
}

async function make(page, Prompt, fields) {
  await goTo(page, "Create");
  await generate(page, { Prompt, ...fields });
}

const exportZip = (page) => downloadBy(page, () => press(page, "Export everything"));
const unsavedOf = (page) => page.getByRole("group", { name: "Unsaved clip" });

/**
 * What a user can do, each with what it should do to the model. That has the prompts of the clips that should be in
 * the gallery, and the zip from before the last deletion. `pick` is a random whole number.
 */
const STEPS = {
  async generate({ page, clips, newPrompt }) {
    clips.push(newPrompt());
    await make(page, clips.at(-1));
  },
  async cancel({ page, newPrompt }) {
    await make(page, newPrompt(), { Steps: 200 });
    await page.getByText(/Step \d/).waitFor();
    await press(page, "Cancel");
    await page.getByText("Cancelled").waitFor();
  },
  reload: ({ page }) => page.reload(),
  /** The new tab makes a clip, which the old one shows before it is closed. */
  async secondTab(model) {
    const old = model.page;
    model.page = await newPage(old.context(), refuseClipsWhenFull);
    await model.page.goto(old.url());
    await STEPS.generate(model);
    await expectToPlay(old, model.clips);
    await old.close();
  },
  async delete(model, pick) {
    if (model.clips.length === 0) await STEPS.generate(model);
    await expectToPlay(model.page, model.clips);
    model.zip = { buffer: await exportZip(model.page), clips: [...model.clips] };
    const [prompt] = model.clips.splice(pick % model.clips.length, 1);
    await confirm(rowsOf(model.page, "Clips").filter({ hasText: prompt }), "Delete");
    return prompt;
  },
  async undo(model, pick) {
    const prompt = await STEPS.delete(model, pick);
    await expectToPlay(model.page, model.clips);
    await press(model.page, "Undo");
    model.clips.push(prompt);
  },
  async import(model, pick) {
    if (!model.zip) await STEPS.delete(model, pick);
    const { buffer, clips } = model.zip;
    await choose(model.page, "Open a clip or a zip", { name: "a.zip", mimeType: "application/zip", buffer });
    await model.page.getByText(/^Imported/).waitFor();
    model.clips = [...new Set([...model.clips, ...clips])];
  },
  async quotaFailure({ page, clips, newPrompt }, pick) {
    const prompt = newPrompt();
    await setFull(page, true);
    await make(page, prompt);
    await unsavedOf(page).waitFor();
    await setFull(page, false);
    const choice = ["save", "reload", "give up"][pick % 3];
    if (choice === "save") await press(page, "Save again");
    else if (choice === "reload") await page.reload();
    else await confirm(page, "Give it up");
    if (choice !== "give up") clips.push(prompt);
  },
};

/** Every step once, in a random order, with two more among them. */
const RUNS = fc
  .array(fc.constantFrom(...Object.keys(STEPS)), { minLength: 2, maxLength: 2 })
  .map((more) => [...Object.keys(STEPS), ...more])
  .chain((names) => fc.shuffledSubarray(names, { minLength: names.length }))
  .chain((names) => fc.tuple(...names.map((name) => fc.tuple(fc.constant(name), fc.nat(11)))));

describe.each([
  ["on disk", 1],
  ["private", 2],
])("in a profile that is %s", (name, seed) => {
  const open = (...scripts) => studio.openStudio(profiles[name], host, ...scripts);

  test("after random runs of a user's steps, every clip that was not deleted still plays", async () => {
    const run = async (steps) => {
      let made = 0;
      const { page } = await open(refuseClipsWhenFull);
      const model = { page, clips: [], newPrompt: () => `a red ball (${++made})` };
      for (const [step, pick] of [["generate"], ...steps]) {
        await STEPS[step](model, pick);
        await expectToPlay(model.page, model.clips);
      }
      await model.page.close();
    };
    const { STORAGE_SEED = seed, STORAGE_RUNS = 1 } = process.env;
    const options = { seed: Number(STORAGE_SEED), numRuns: Number(STORAGE_RUNS), endOnFailure: true, unbiased: true };
    await fc.assert(fc.asyncProperty(RUNS, run), options);
  });

  test("a clip, its input and a queued job's outlast a reload, a later job, and the file that was chosen", async () => {
    const { page } = await open();
    const folder = scratch();
    cpSync(PICTURE, join(folder, "start.png"));
    writeFileSync(join(folder, "jobs.csv"), "prompt,image,steps\na red ball,start.png,1\na kite,start.png,200\n");
    await studio.fill(page, studio.BRIEF);
    await choose(page, "Run a batch", [join(folder, "jobs.csv"), join(folder, "start.png")]);
    await galleryOf(page, 1);
    rmSync(folder, { recursive: true });
    await page.reload();
    await goTo(page, "Create");
    await page.getByText(/Step \d/).waitFor();
    await press(page, "Pause");

    await expectToPlay(page, ["a red ball"]);
    const { clips, queue } = await readArchive(new Blob([await exportZip(page)]));
    for (const file of [clips[0].inputs.image, queue[0].request.image])
      expect([file.name, Buffer.from(await file.arrayBuffer())]).toEqual(["start.png", readFileSync(PICTURE)]);
  });

  test("a LoRA and a cached result outlast the files that they were views of", async () => {
    const { page } = await openHarness(profiles[name], (await proxy(harness.url)).url);
    const lora = readFileSync(LORA);
    const found = await page.evaluate(async (base64) => {
      const { createTabreel, TensorCache } = globalThis.harness;
      const folder = await navigator.storage.getDirectory();
      const handle = await folder.getFileHandle("view", { create: true });
      await new Blob([Uint8Array.fromBase64(base64)]).stream().pipeTo(await handle.createWritable());
      const reel = await createTabreel({ models: "models/" });
      await reel.addLora(await handle.getFile());
      await new TensorCache().set("result", { files: [await handle.getFile()] });
      await folder.removeEntry("view");
      const [cached] = (await new TensorCache().get("result")).files;
      return { loras: await reel.loras(), cached: new Uint8Array(await cached.arrayBuffer()).toBase64() };
    }, lora.toString("base64"));
    await page.close();
    expect(found).toMatchObject({ loras: [{ name: "view", bytes: lora.length }], cached: lora.toString("base64") });
  });
});

test("an export leaves out and names what an earlier release stored as a view of a file that is gone", async () => {
  const { page } = await studio.openStudio(profiles["private"], host);
  await goTo(page, "Gallery");
  await choose(page, "Open a clip or a zip", join(FIXTURES, "stored-4/library.zip"));
  await galleryOf(page, 1);
  await page.evaluate(async () => {
    const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const database = await done(indexedDB.open("tabreel-clips"));
    const store = () => database.transaction("clips", "readwrite").objectStore("clips");
    const [clip] = await done(store().getAll());
    const folder = await navigator.storage.getDirectory();
    const handle = await folder.getFileHandle("view", { create: true });
    await clip.video.stream().pipeTo(await handle.createWritable());
    const view = await handle.getFile();
    const copy = (id, fields) => ({ ...clip, id, settings: { ...clip.settings, prompt: id }, ...fields });
    for (const record of [copy("lost", { video: view }), copy("bare", { inputs: { image: view } })])
      await done(store().put(record, record.id));
    await folder.removeEntry("view");
  });
  await page.reload();
  await galleryOf(page, 3);
  const { clips } = await readArchive(new Blob([await exportZip(page)]));
  expect(clips.map(({ id, inputs }) => [id === "bare", inputs]).sort()).toEqual([
    [false, undefined],
    [true, undefined],
  ]);
  expect(await page.getByRole("alert").textContent()).toContain('the inputs of "bare" and the clip "lost"');
});

test("while a clip cannot be stored, the queue stops until it is saved or given up", async () => {
  const { page } = await studio.openStudio(profiles["on disk"], host, refuseClipsWhenFull);
  await setFull(page, true);
  for (const prompt of ["a red ball", "a blue kite", "a white star"]) await make(page, prompt);
  await unsavedOf(page).getByText("a red ball").waitFor();
  await press(page, "Save again");
  const file = await downloadBy(page, () => press(unsavedOf(page), "Download"));
  expect(String(file)).toContain("a red ball");
  await expect
    .poll(() => rowsOf(page, "Queue").locator(".one-line").allTextContents())
    .toEqual(["a blue kite", "a white star"]);

  await confirm(page, "Give it up");
  await unsavedOf(page).getByText("a blue kite").waitFor();
  await setFull(page, false);
  await press(page, "Save again");
  await expectToPlay(page, ["a blue kite", "a white star"]);
});

test("one visit is enough to work offline; without the starter the gallery still opens, and the form recovers", async () => {
  let isDown = false;
  const { url } = await proxy(host.url, (_, response) => isDown && response.destroy());
  const page = await newPage(profiles["on disk"], WHOLE_FIRST_VISIT);
  await page.goto(`${url}#storage`);
  await page.getByText("works offline").waitFor();
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  isDown = true;
  await page.reload();
  await make(page, "a red ball");
  await galleryOf(page, 1);
  await goTo(page, "Storage");
  await confirm(rowsOf(page, "Models"), "Delete");
  await page.getByText("works offline").waitFor({ state: "detached" });

  await page.reload();
  await page.getByText("No model is stored here").waitFor();
  await page.getByText("1 in the gallery").waitFor();
  await expectToPlay(page, ["a red ball"]);
  expect(await page.getByRole("alert").allTextContents()).toEqual([]);

  isDown = false;
  await page.getByText("No model is stored here").waitFor({ state: "detached" });
  await goTo(page, "Storage");
  await page.getByText("Not stored").waitFor();
  await make(page, "a blue kite");
  await expectToPlay(page, ["a red ball", "a blue kite"]);
});
