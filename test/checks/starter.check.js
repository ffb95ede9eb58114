/** Scores the starter on the 40 combinations that its training never saw, from the pixels of the decoded MP4s. */
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PNG } from "pngjs";
import { expect, onTestFinished, test } from "vitest";
import { openBrowser, openHarness, serve } from "../support/browser";
import { readMp4 } from "../support/ffmpeg";
import { readJson, ROOT, STARTER } from "../support/files";
import { measureSubject } from "../support/measure";

const SKIES = { day: "by day", sunset: "at sunset", night: "at night" };
const [SIDE, SHOWN, CLIPS_A_ROW] = [96, [0, 8, 16], 5];

test("the starter gets colour and direction right on at least 90% of held-out prompts", async () => {
  const [host, browser] = [await serve({ starter: STARTER }), await openBrowser()];
  onTestFinished(() => Promise.all([browser.close(), host.close()]));
  const { call } = await openHarness(browser, host.url);
  const cases = readJson(ROOT, "training/held-out.json");
  const sheet = new PNG({ width: SIDE * SHOWN.length * CLIPS_A_ROW, height: (SIDE * cases.length) / CLIPS_A_ROW });
  let right = 0;
  for (const [seed, { sky, ground, subject, colour, direction }] of cases.entries()) {
    const prompt = `a ${colour} ${subject} moving ${direction} over the ${ground} ${SKIES[sky]}`;
    const { frames } = await readMp4((await call("run", { request: { prompt, seed } })).files[0]);
    const seen = measureSubject(frames);
    if (seen.colour === colour && seen.direction === direction) right++;
    else console.log(`Missed "${prompt}": saw ${seen.colour}, ${seen.direction}`);
    for (const [column, index] of SHOWN.entries()) {
      const [left, top] = [(seed % CLIPS_A_ROW) * SHOWN.length + column, Math.floor(seed / CLIPS_A_ROW)];
      PNG.bitblt(
        { ...frames[index], data: Buffer.from(frames[index].data) },
        sheet,
        0,
        0,
        SIDE,
        SIDE,
        left * SIDE,
        top * SIDE,
      );
    }
  }
  mkdirSync(join(ROOT, "training/run"), { recursive: true });
  writeFileSync(join(ROOT, "training/run/held-out.png"), PNG.sync.write(sheet));
  console.log(`${right} of ${cases.length} right. The frames are in training/run/held-out.png.`);
  expect(right / cases.length).toBeGreaterThanOrEqual(0.9);
});
