/** Scores the starter on the 40 combinations that its training never saw, from the pixels of the decoded MP4s. */
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { openBrowser, openHarness, serve } from "../support/browser";
import { readMp4 } from "../support/ffmpeg";
import { readJson, ROOT, STARTER } from "../support/files";
import { measureSubject } from "../support/measure";
import { clipOf, colourAt, distance, file, meanColour, picture, png } from "../support/media";
import { countNear, maskOverSubject } from "../support/starter";

const SKIES = { day: "by day", sunset: "at sunset", night: "at night" };
const COLOURS = ["red", "yellow", "blue", "white"];
const TURNS = { left: "up", up: "right", right: "down", down: "left" };
const [SIDE, SHOWN, CLIPS_A_ROW] = [96, [0, 8, 16], 5];
const cases = readJson(ROOT, "training/held-out.json");
const promptFor = ({ sky, ground, subject, colour, direction }) =>
  `a ${colour} ${subject} moving ${direction} over the ${ground} ${SKIES[sky]}`;
let browser, host, call;
const scenes = [];

async function make(request) {
  return (await readMp4(clipOf(await call("run", { request })))).frames;
}

beforeAll(async () => {
  [host, browser] = [await serve({ starter: STARTER }), await openBrowser()];
  ({ call } = await openHarness(browser, host.url));
  for (const [seed, scene] of cases.entries()) scenes.push(await make({ prompt: promptFor(scene), seed }));
});
afterAll(() => Promise.all([browser.close(), host.close()]));

/** `attempt` gives a case's frames, what they should show, and whether all else is well. */
async function score(name, attempt) {
  const clips = [];
  let right = 0;
  for (const [seed, scene] of cases.entries()) {
    const { frames, colour, direction, isWell = true } = await attempt(scene, scenes[seed], 100 + seed);
    const seen = measureSubject(frames);
    if (seen.colour === colour && seen.direction === direction && isWell) right++;
    else console.log(`Missed case ${seed}, ${colour} ${direction}: saw ${seen.colour} ${seen.direction}, ${isWell}`);
    clips.push(frames);
  }
  const across = SIDE * SHOWN.length;
  const sheet = picture(across * CLIPS_A_ROW, (SIDE * cases.length) / CLIPS_A_ROW, (x, y) => {
    const clip = clips[Math.floor(y / SIDE) * CLIPS_A_ROW + Math.floor(x / across)];
    return colourAt(clip[SHOWN[Math.floor((x % across) / SIDE)]], x % SIDE, y % SIDE);
  });
  mkdirSync(join(ROOT, "training/run"), { recursive: true });
  writeFileSync(join(ROOT, `training/run/${name}.png`), png(sheet));
  console.log(`${right} of ${cases.length} right. The frames are in training/run/${name}.png.`);
  expect(right / cases.length).toBeGreaterThanOrEqual(0.9);
}

test("from text, it gets colour and direction right on at least 90% of held-out prompts", () =>
  score("held-out", (scene, frames) => ({ ...scene, frames })));

test("an animated picture keeps its colours, and moves as a prompt that names only a direction says", () =>
  score("animated", async ({ colour, direction }, source, seed) => {
    // The subject is in the middle of this frame, which does not show where it was going.
    const frames = await make({ image: file("a.png", png(source[8])), prompt: `moving ${TURNS[direction]}`, seed });
    const isWell = frames.every((frame) => distance(meanColour(frame), meanColour(source[8])) < 10);
    return { frames, colour, direction: TURNS[direction], isWell };
  }));

test("a masked subject is replaced by one of the prompted colour", () =>
  score("inpainted", async (scene, source, seed) => {
    const colour = COLOURS[(COLOURS.indexOf(scene.colour) + 1 + (seed % 3)) % 4];
    const masks = source.map((frame) => maskOverSubject(frame, scene.colour));
    const [video, mask] = [source, masks].map((all) => all.map((frame, index) => file(`${index}.png`, png(frame))));
    const frames = await make({ video, mask, prompt: promptFor({ ...scene, colour }), seed });
    const isWell = countNear(source[8], scene.colour) - countNear(frames[8], scene.colour) > 100;
    return { frames, colour, direction: scene.direction, isWell };
  }));
