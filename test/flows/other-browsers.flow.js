/** The built app, SDK and widget in stock Firefox and WebKitGTK, on wasm. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { By, until } from "selenium-webdriver";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { APP_FOLDER } from "../../server/files";
import { readPackManifest } from "../../server/packs/installed";
import { serve } from "../support/browser";
import { cataloguePack } from "../support/editing-cases";
import { ffmpeg, readMp4, readSound } from "../support/ffmpeg";
import { FIXTURES, HUB, readSheet, scratch, STARTER } from "../support/files";
import { measureSubject, psnr } from "../support/measure";
import { clipOf, colourAt, distance, file } from "../support/media";
import { mockPageHub } from "../support/page-hub";
import { listen, proxy } from "../support/servers";
import { exportTo } from "../support/sites";
import { loudness } from "../support/sound";
import { serveStatic } from "../support/static-host";
import { tone, wav } from "../support/wav";
import { openFirefox, openWebKit, PATIENCE_MS } from "../support/webdriver";

const INSTALL_MS = 900_000;
const SMALL = { size: "32x32", steps: 2, seed: 7, backend: "wasm" };
const HTML = { "content-type": "text/html" };
const ISOLATED = {
  ...HTML,
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};
const SDK_PAGE = readFileSync(join(import.meta.dirname, "../support/sdk-page.html"));
const AS_BT709 = ["-vf", "scale=out_color_matrix=bt709", "-colorspace", "bt709"];
const PROMPT = "a red ball moving left at night";

let host, site, driver;
beforeAll(async () => {
  host = await serve({ starter: STARTER, "starter-talk": `${STARTER}-talk` }, APP_FOLDER);
  site = await exportTo(join(scratch(), "site"));
});
afterAll(() => host.close());

const find = (locator) => driver.wait(until.elementLocated(locator), PATIENCE_MS);
const poll = (script) => expect.poll(() => driver.executeScript(script), { timeout: PATIENCE_MS, interval: 250 });
const run = (...call) => driver.executeScript((...call) => globalThis.run(...call), ...call);

/** On an origin with nothing stored. */
async function openSdk() {
  const page = ({ url }, response) => url === "/" && response.writeHead(200, ISOLATED).end(SDK_PAGE);
  await driver.get((await proxy(host.url, page)).url);
}

/** In the studio or the widget. It gives the clip once the page has played some of it. */
async function generateByHand(prompt, { expectsAlert = false } = {}) {
  const box = await find(By.xpath("//*[@id = //label[normalize-space() = 'Prompt']/@for or @aria-label = 'Prompt']"));
  // WebKit lets only a click focus a field in another site's frame.
  await driver.wait(until.elementIsVisible(box), PATIENCE_MS).click();
  await box.clear();
  await box.sendKeys(prompt);
  await (await find(By.xpath("//button[normalize-space() = 'Generate' and not(@disabled)]"))).click();
  const shown = await find(By.css(`video[src^='blob:']${expectsAlert ? "" : ", [role=alert]"}`));
  expect(await shown.getTagName(), await shown.getText()).toBe("video");
  await poll(() => document.querySelector("video[src^='blob:']").played.length).toBeGreaterThan(0);
  const bytes = await driver.executeScript(async () => {
    const response = await fetch(document.querySelector("video[src^='blob:']").src);
    return [...new Uint8Array(await response.arrayBuffer())];
  });
  return (await readMp4(bytes)).frames;
}

/** Not by `refresh`, with which Firefox's driver goes past the service worker, as Shift+F5 does. */
async function reopenOffline(url, stopServer) {
  await poll(() => navigator.serviceWorker.controller !== null).toBe(true);
  stopServer();
  await driver.get("about:blank");
  await driver.get(url);
}

async function plainClip(colour) {
  const source = ["-f", "lavfi", "-i", `color=${colour}:s=64x64:r=16:d=0.5`];
  return (await ffmpeg({}, ...source, ...AS_BT709, "-pix_fmt", "yuv420p", "shot.mp4")).bytes;
}

/** A second of sound, with a tone from 0.4 to 0.6 s. */
async function burstAs(extension) {
  const burst = wav(1, (time) => (time >= 0.4 && time < 0.6 ? tone(440)(time) : 0), { rate: 48_000 });
  return file(`a.${extension}`, (await ffmpeg({ burst }, "-i", "burst", `a.${extension}`)).bytes);
}

async function expectBurst(clip, slackMs = 2) {
  const isLoud = loudness(await readSound(clip), 48).map((level) => level > 0.1);
  const milliseconds = [isLoud.indexOf(true), isLoud.lastIndexOf(true) + 1];
  expect(distance(milliseconds, [400, 600]), milliseconds.join(" to ")).toBeLessThanOrEqual(slackMs);
}

/** Each of `films` is a format, and the extension of its music. */
function testsInBoth(open, films) {
  let close;
  beforeAll(async () => void ({ driver, close } = await open()), INSTALL_MS);
  afterAll(() => close?.());

  test("pictures make an H.264 clip of two segments, with the frames that Chromium makes", async () => {
    await openSdk();
    const [image, lastImage, reference] = ["first", "last", "reference"].map((name) =>
      file(join(FIXTURES, `editing/inputs/${name}/0000.png`)),
    );
    const pictures = { image, lastImage, references: [reference], zoom: 1.5, cropX: 0.2, cropY: 0.8, flip: true };
    const segments = { frames: 13, segmentFrames: 9, segmentPrompts: ["kite"] };
    const request = { ...SMALL, prompt: "ball", encoder: "tiny", ...pictures, ...segments };
    const { stream, frames } = await readMp4(clipOf(await run("generate", request)));
    expect(stream).toMatch(/h264 \(Constrained Baseline\).*yuv420p\(tv, bt709.* 16 fps/);
    const decibels = psnr(frames, readSheet(join(FIXTURES, "released/pictures.png"), 32));
    console.log(`Against Chromium's lossless frames: ${decibels.toFixed(1)} dB`);
    expect(decibels).toBeGreaterThanOrEqual(35);
  });

  test("a portrait speaks, and the sound keeps its time", async () => {
    await openSdk();
    const clip = clipOf(await run("generate", { ...SMALL, model: "starter-talk", audio: await burstAs("wav") }));
    expect((await readMp4(clip)).frames).toHaveLength(25);
    await expectBurst(clip);
  });

  test.each(films)("a film as %s keeps its shots' colours, and the time of its %s music", async (format, extension) => {
    await openSdk();
    const sources = [await plainClip("0x28b43c"), await plainClip("0xc83264")];
    const shots = sources.map((bytes) => ({ clip: file("shot.mp4", bytes) }));
    const film = clipOf(await run("exportFilm", { shots, format, music: await burstAs(extension), musicFadeOut: 0 }));
    const middlesOf = async (clip) => (await readMp4(clip)).frames.flatMap((frame) => colourAt(frame, 32, 32));
    const actual = await middlesOf(film);
    const expected = [await middlesOf(sources[0]), await middlesOf(sources[1])].flat();
    expect(actual).toHaveLength(expected.length);
    // Firefox decodes to RGB itself, and this green's blue comes out 5 levels high. The wrong matrix is 20 off.
    expect(distance(actual, expected)).toBeLessThanOrEqual(6);
    // In a WebM from Firefox it is 7 ms late, about the delay of an Opus encoder.
    await expectBurst(film, format === "webm" ? 10 : 2);
  });

  test("the widget makes a clip on another site, and hands it to that page", async () => {
    const script = `<script type="module" src="${host.url}embed.js"></script>`;
    const element = '<tab-reel model="starter" size="64x64" frames="5"></tab-reel>';
    const page = await listen((_, response) => response.writeHead(200, HTML).end(`<!doctype html>${script}${element}`));
    await driver.get(page.replace("127.0.0.1", "localhost"));
    const frame = await driver.executeScript(async () => {
      await customElements.whenDefined("tab-reel");
      const widget = document.querySelector("tab-reel");
      window.result = new Promise((resolve) => widget.addEventListener("result", ({ detail }) => resolve(detail)));
      return widget.shadowRoot.querySelector("iframe");
    });
    await driver.switchTo().frame(frame);
    const shown = await generateByHand("a blue kite");
    await driver.switchTo().defaultContent();
    const handed = await driver.executeScript(async () => [
      ...new Uint8Array(await (await window.result).video.arrayBuffer()),
    ]);
    expect(shown).toHaveLength(5);
    expect((await readMp4(handed)).frames).toEqual(shown);
  });
}

describe("Firefox", () => {
  testsInBoth(openFirefox, [
    ["mp4", "m4a"],
    ["mp4", "ogg"],
    ["webm", "mp3"],
  ]);

  test("a model from the hub is the pack that Node makes, and makes a clip after a reload with no hub", async () => {
    const hub = await mockPageHub(HUB);
    await openSdk();
    const { error, manifest } = await run("install", "wan-1.3b", { hub: hub.url });
    expect(error).toBeUndefined();
    const blobsOf = ({ parts }) => Object.fromEntries(Object.entries(parts).map(([name, { blobs }]) => [name, blobs]));
    expect(blobsOf(manifest)).toEqual(blobsOf(await readPackManifest(await cataloguePack("wan-1.3b"))));
    hub.outage = true;
    await driver.navigate().refresh();
    const request = { ...SMALL, model: "wan-1.3b", prompt: "a fox", frames: 5 };
    expect((await readMp4(clipOf(await run("generate", request, { hub: hub.url })))).frames).toHaveLength(5);
  });

  test("the studio makes a clip, and with no server shows it in the gallery and makes another", async () => {
    const { url, stop } = await serveStatic(site);
    await driver.get(url);
    expect(measureSubject(await generateByHand(PROMPT))).toEqual({ colour: "red", direction: "left" });
    await reopenOffline(url, stop);
    await (await find(By.xpath("//a[normalize-space() = 'Gallery' or @aria-label = 'Gallery']"))).click();
    await poll(() => document.querySelector("main").innerHTML).toContain(PROMPT);
    await poll(() =>
      [...document.querySelectorAll("main :is(img, video)")].some((shown) => shown.naturalWidth || shown.videoWidth),
    ).toBe(true);
    await driver.get(url);
    const frames = await generateByHand("a yellow kite moving up at night");
    expect(measureSubject(frames)).toEqual({ colour: "yellow", direction: "up" });
  });
});

describe("WebKit, in a private window", () => {
  testsInBoth(openWebKit, [["mp4", "wav"]]);

  test("sound that needs the browser's own codecs is refused, with another way", async () => {
    await openSdk();
    const { error } = await run("generate", { ...SMALL, model: "starter-talk", audio: await burstAs("mp3") });
    expect(error).toMatch(/this browser cannot decode\. Convert it with: ffmpeg/);
    const film = { shots: [{ clip: file("shot.mp4", await plainClip("red")) }], music: await burstAs("wav") };
    expect((await run("exportFilm", { ...film, format: "webm" })).error).toMatch(/cannot encode Opus.* Export an MP4/);
  });

  test("an install is refused before the hub is contacted", async () => {
    const hub = await mockPageHub(HUB);
    await openSdk();
    const { error } = await run("install", "wan-1.3b", { hub: hub.url });
    expect([error, hub.requests]).toEqual([expect.stringMatching(/^unsupported: .*cannot store a model/), []]);
  });

  test("the studio says at once that it can keep no clip, makes one, and opens with no server", async () => {
    const { url, stop } = await serveStatic(site);
    await driver.get(url);
    await poll(() => document.body.innerText).toContain("This window cannot store");
    const frames = await generateByHand(PROMPT, { expectsAlert: true });
    expect(measureSubject(frames)).toEqual({ colour: "red", direction: "left" });
    expect(await (await find(By.css("[role=alert]"))).getText()).toMatch(/^The browser did not store this clip/);
    await reopenOffline(url, stop);
    await poll(() => document.body.innerText).toContain("No model is stored here");
  });
});
