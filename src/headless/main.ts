import { capabilities, createTabreel } from "../client";
import { toOutcome } from "../core/errors";
import type { HeadlessGlobals } from "./protocol";

const globals = globalThis as unknown as HeadlessGlobals;
// The packs are on this disk already, so a copy in the browser's storage would only double them.
const ready = createTabreel({ models: "models/", storeWeights: false });
const options = { previews: false };
let files: Blob[] = [];

globals.tabreel = {
  capabilities,

  plan: (request, format) => toOutcome(async () => (await ready).plan(request, { ...options, format })),

  generate: (request, format) =>
    toOutcome(async () => {
      const reel = await ready;
      const job = format === "mp4" ? reel.generate(request, options) : reel.generateFrames(request, options);
      job.on("*", (event) => void globals.onTabreelEvent(event));
      const result = await job.result;
      // The handler's last events go out before the outcome does.
      await new Promise((resolve) => setTimeout(resolve));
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
