import { capabilities, createTabreel, type GenerateRequest } from "../client";
import { toOutcome } from "../core/errors";
import type { HeadlessGlobals } from "./protocol";

const globals = globalThis as unknown as HeadlessGlobals;
// The packs are on this disk already, so a copy in the browser's storage would only double them.
const ready = createTabreel({ models: "models/", storeWeights: false });
const options = { previews: false };
const chooser = document.body.appendChild(
  Object.assign(document.createElement("input"), { type: "file", multiple: true }),
);
const attached: Partial<GenerateRequest> = {};
let files: Blob[] = [];

globals.tabreel = {
  capabilities,

  attach(field) {
    const chosen = [...(chooser.files ?? [])];
    Object.assign(attached, { [field]: ["image", "lastImage", "audio"].includes(field) ? chosen[0] : chosen });
  },

  outline: (request, format) =>
    toOutcome(async () => (await ready).outline({ ...request, ...attached }, { ...options, format })),

  plan: (request, format) =>
    toOutcome(async () => (await ready).plan({ ...request, ...attached }, { ...options, format })),

  generate: (request, format) =>
    toOutcome(async () => {
      const reel = await ready;
      const whole = { ...request, ...attached };
      const job = format === "mp4" ? reel.generate(whole, options) : reel.generateFrames(whole, options);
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
