/** FFmpeg's own WebAssembly build, so that the tests need nothing from the system. */
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

async function loadCore() {
  // It is built for a worker, and reads these as it starts.
  globalThis.self ??= globalThis;
  globalThis.location ??= new URL("file:///");
  return require("@ffmpeg/core")({ wasmBinary: readFileSync(require.resolve("@ffmpeg/core/wasm")) });
}

/** The video stream as FFmpeg describes it, and its frames in RGBA, converted as the file's tags say. */
export async function readMp4(bytes) {
  const core = await loadCore();
  const log = [];
  core.setLogger(({ message }) => log.push(message));
  core.FS.writeFile("clip.mp4", Uint8Array.from(bytes));
  const exact = ["-sws_flags", "accurate_rnd+full_chroma_int", "-vsync", "passthrough"];
  if (core.exec("-xerror", "-i", "clip.mp4", ...exact, "-f", "rawvideo", "-pix_fmt", "rgba", "frames") !== 0) {
    throw new Error(`FFmpeg could not read the clip:\n${log.join("\n")}`);
  }
  const stream = log.find((line) => line.includes("Video:"));
  const [width, height] = /, (\d+)x(\d+)/.exec(stream).slice(1).map(Number);
  const raw = core.FS.readFile("frames");
  const size = 4 * width * height;
  const frames = Array.from({ length: raw.length / size }, (_, i) => ({
    width,
    height,
    data: raw.subarray(i * size, (i + 1) * size),
  }));
  return { stream, frames };
}
