/** Every public test file in $MEDIA, against Pillow (in $PYTHON) and FFmpeg. */
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { imageDimensionsFromData } from "image-dimensions";
import { PNG } from "pngjs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { openBrowser, openHarness, serve } from "../support/browser";
import { ffmpeg, readMp4, readSound } from "../support/ffmpeg";
import { ROOT, STARTER } from "../support/files";
import { psnr } from "../support/measure";
import { clipOf, file, framesOf } from "../support/media";
import { correlation, loudness } from "../support/sound";

const { MEDIA, PYTHON = "python3" } = process.env;
if (!MEDIA) throw new Error("Set MEDIA to the folder of public test files. docs/testing.md says what it holds.");
let browser, host, call;

beforeAll(async () => {
  [host, browser] = [await serve({ starter: STARTER, "starter-talk": `${STARTER}-talk` }), await openBrowser()];
  ({ call } = await openHarness(browser, host.url));
});
afterAll(() => Promise.all([browser.close(), host.close()]));

const request = (path, fields) => ({ prompt: "", strength: 0, backend: "wasm", video: file(path), ...fields });
const copy = (path, fields, frames = true) => call("run", { request: request(path, fields), frames });
const namesIn = (folder) => readdirSync(join(MEDIA, folder)).sort();

test.each(namesIn("images"))("%s is what Pillow shows", async (name) => {
  const path = join(MEDIA, "images", name);
  if (imageDimensionsFromData(readFileSync(path)).type === "heic")
    return expect((await copy(path, { frames: 1 })).error.message).toMatch(
      /HEIC picture, which this browser cannot decode/,
    );
  // Each is compared at its own size, unless that is over 500 pixels or under the 16 that a clip needs.
  const sides = (await call("plan", request(path, {}))).settings.size.split("x").map(Number);
  const size = sides.map((side) => (Math.max(...sides) > 500 ? side / 4 : side)).join("x");
  const result = await copy(path, { frames: 1, size });
  const shown = execFileSync(PYTHON, [join(ROOT, "test/upstream/flatten.py"), path, size]);
  const decibels = psnr(framesOf(result), [PNG.sync.read(shown)]);
  console.log(`${name}: ${decibels.toFixed(1)} dB`);
  expect(decibels).toBeGreaterThan(40);
});

test.each(namesIn("video"))("%s is what FFmpeg shows", async (name) => {
  const path = join(MEDIA, "video", name);
  const clip = readFileSync(path);
  const square = "scale=iw*sar:ih";
  const { log } = await ffmpeg(
    { clip },
    "-i",
    "clip",
    "-an",
    "-vf",
    "showinfo",
    "-vsync",
    "passthrough",
    "-c:v",
    "wrapped_avframe",
    "-f",
    "md5",
    "out",
  );
  if (log.some((line) => line.includes("Video: hevc"))) {
    const { error } = await copy(path, { frames: 1, size: "32x32" });
    if (error) return expect(error.message).toMatch(/HEVC video, which this browser cannot decode/);
  }
  const stamps = log.flatMap((line) => /pts_time:([\d.]+)/.exec(line)?.[1] ?? []).map(Number);
  // In a fragmented file FFmpeg's stamps start two frames late, which is the codec's delay and no gap in the picture.
  const delay = clip.includes("moof") ? stamps[0] : 0;
  const times = stamps.map((stamp) => stamp - delay);
  const period = (times.at(-1) - times[0]) / (times.length - 1);
  const [{ width, height }] = (await readMp4(clip, "-vf", square, "-frames:v", 1)).frames;
  const plan = await call("plan", request(path, {}));
  expect(plan.settings.size).toBe(`${width}x${height}`);
  expect(Math.abs(plan.frames / plan.fps - (times.at(-1) + period))).toBeLessThan(period);

  // Three frames, at a quarter of the size.
  const size = [width, height].map((side) => Math.round(side / 4)).join("x");
  const picks = [0, times.length >> 1, times.length - 1];
  const filter = `select='${picks.map((n) => `eq(n,${n})`).join("+")}',scale=${size}`;
  const { frames } = await readMp4(clip, "-vf", filter);
  const scores = [];
  for (const [index, n] of picks.entries()) {
    scores.push(psnr(framesOf(await copy(path, { start: times[n], frames: 1, size })), [frames[index]]));
  }
  console.log(`${name}: ${scores.map((decibels) => decibels.toFixed(1)).join(", ")} dB`);
  expect(Math.min(...scores)).toBeGreaterThan(35);

  if (!log.some((line) => line.includes("Audio:"))) return;
  const [ours, theirs] = [
    await readSound(clipOf(await copy(path, { size: "32x32", end: 1 }, false))),
    await readSound(clip),
  ];
  const level = (sound) =>
    Math.sqrt(sound.subarray(4800, 43_200).reduce((total, sample) => total + sample ** 2, 0) / 38_400);
  expect(Math.abs(ours.length / 48_000 - 1)).toBeLessThan(0.04);
  expect(Math.abs(level(ours) - level(theirs))).toBeLessThanOrEqual(0.05 * level(theirs));
});

test.each(namesIn("audio"))("%s is what FFmpeg plays", async (name) => {
  const path = join(MEDIA, "audio", name);
  const talk = { model: "starter-talk", size: "32x32", steps: 1, backend: "wasm", audio: file(path) };
  const clip = clipOf(await call("run", { request: talk }));
  const hear = (bytes) => readSound(bytes, { unclipped: true });
  const [ours, theirs, { frames }] = [await hear(clip), await hear(readFileSync(path)), await readMp4(clip)];
  for (const { length } of [ours, theirs]) expect(Math.abs(length / 1920 - frames.length)).toBeLessThanOrEqual(1);
  const heard = ours.subarray(0, theirs.length);
  const [likeness, gain] = [
    correlation(heard, theirs),
    loudness(heard, heard.length)[0] / loudness(theirs, theirs.length)[0],
  ];
  console.log(`${name}: correlation ${likeness.toFixed(4)}, gain ${gain.toFixed(2)}`);
  expect(likeness).toBeGreaterThan(0.98);
  expect(Math.abs(20 * Math.log10(gain))).toBeLessThan(0.5);
});
