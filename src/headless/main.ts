import { createTabreel } from "../client";
import { toOutcome } from "../core/errors";
import type { HeadlessGlobals } from "./protocol";

const globals = globalThis as unknown as HeadlessGlobals;
// The packs are on this disk already, so a copy in the browser's storage would only double them.
const ready = createTabreel({ models: "models/", storeWeights: false });
const options = { previews: false };
let files: Blob[] = [];

globals.tabreel = {
  plan: (request, format) => toOutcome(async () => (await ready).plan(request, { ...options, format })),

  generate: (request, format) =>
    toOutcome(async () => {
      const reel = await ready;
      const job = format === "mp4" ? reel.generate(request, options) : reel.generateFrames(request, options);
      for await (const event of job) await globals.onTabreelEvent(event);
      const result = await job.result;
      files = "video" in result ? [result.video] : result.frames;
      return files.length;
    }),

  readFile: (index) =>
    new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve((reader.result as string).split(",")[1]);
      reader.onerror = () => reject(reader.error ?? new Error("a result could not be read"));
      reader.readAsDataURL(files[index]);
    }),
};
