/** Trained RIFE weights in $RIFE bring back the dropped frames of real footage, which is in $MEDIA. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { sum } from "../../src/core/tensor";
import { openBrowser, openHarness, serve } from "../support/browser";
import { readMp4 } from "../support/ffmpeg";
import { packOf, STARTER } from "../support/files";
import { psnr } from "../support/measure";
import { file, framesOf, png } from "../support/media";

const { RIFE, MEDIA } = process.env;
if (!RIFE || !MEDIA) throw new Error("Set RIFE to a flownet.pkl or its zip, and MEDIA to the public test files.");
/** A triple has motion if its ends are this far apart, in dB. */
const MOVING = 30;
const TRIPLES = 24;

test("dropped frames come back at least 1 dB better than by blending, where there is motion", async () => {
  const [host, browser] = [await serve({ starter: STARTER, rife: await packOf(RIFE) }), await openBrowser()];
  onTestFinished(() => Promise.all([browser.close(), host.close()]));
  const { call } = await openHarness(browser, host.url);
  const clip = readFileSync(join(MEDIA, "video/bottle-detection.mp4"));
  const small = (await readMp4(clip, "-vf", "scale=80:45")).frames;
  const moving = [...small.keys()].slice(1, -1).filter((n) => psnr([small[n - 1]], [small[n + 1]]) < MOVING);
  const picks = Array.from({ length: TRIPLES }, (_, i) => moving[Math.floor((i * moving.length) / TRIPLES)]);
  const wanted = [...new Set(picks.flatMap((n) => [n - 1, n, n + 1]))].sort((a, b) => a - b);
  const { frames } = await readMp4(clip, "-vf", `select='${wanted.map((n) => `eq(n,${n})`).join("+")}'`);

  const scores = [];
  for (const n of picks) {
    const [before, dropped, after] = [n - 1, n, n + 1].map((which) => frames[wanted.indexOf(which)]);
    const video = [before, after].map((frame, index) => file(`${index}.png`, png(frame)));
    const request = { prompt: "", video, strength: 0, fps: 32, backend: "wasm" };
    const [, drawn] = framesOf(await call("run", { request, frames: true }));
    const blend = { ...before, data: before.data.map((value, i) => (value + after.data[i] + 1) >> 1) };
    scores.push([drawn, blend].map((frame) => psnr([frame], [dropped])));
  }
  const [rife, blending] = [0, 1].map((which) => sum(scores.map((pair) => pair[which])) / TRIPLES);
  const wins = scores.filter(([a, b]) => a > b).length;
  console.log(
    `${TRIPLES} of ${moving.length} moving frames: RIFE ${rife.toFixed(2)} dB, blending ${blending.toFixed(2)}; better in ${wins}.`,
  );
  expect(rife - blending).toBeGreaterThanOrEqual(1);
});
