/** Models that listen: FlashHead's GPU memory, and whether memory grows with the length of the sound. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { readMp4, readSound } from "../support/ffmpeg";
import { tone, wav } from "../support/wav";
import { WITHOUT_ARITHMETIC } from "../support/workers";
import { countGpuBytes, image, withBrowser } from "./browser";

const [FPS, NEW_FRAMES] = [25, 28];

/** Each length is a job of its own, weighed in its last whole segment. */
function lengths(scratch) {
  return withBrowser(scratch, async (open) => {
    const bySeconds = {};
    for (const seconds of [30, 300]) {
      writeFileSync(
        join(scratch, "harness/speech.wav"),
        wav(seconds, (time) => tone(220)(time) * Math.sin(time)),
      );
      const request = { model: "starter-talk", audio: "speech.wav", size: "32x32", steps: 1, backend: "webgpu" };
      const last = Math.floor((seconds * FPS) / NEW_FRAMES);
      const { weights, gpuBytes, base64 } = await (
        await open(WITHOUT_ARITHMETIC)
      ).call("weighSegments", { request, at: [last] });
      const clip = Buffer.from(base64, "base64");
      const [{ frames }, sound] = [await readMp4(clip), await readSound(clip)];
      const clipSeconds = { picture: frames.length / FPS, sound: sound.length / 48_000 };
      bySeconds[seconds] = { gpuBytes, hostBytes: weights[last], ...clipSeconds };
      console.error(seconds, bySeconds[seconds]);
    }
    return bySeconds;
  });
}

export async function run({ scratch }) {
  const job = {
    model: "flashhead",
    prompt: "",
    image,
    audio: { name: "a.wav", base64: wav(2, tone(220)).toString("base64") },
  };
  const gpuMemory = await countGpuBytes(scratch, {
    "512×512": job,
    "512×512, default limits": { ...job, limited: true },
  });
  return {
    peakGpuBytesFlashHead512: gpuMemory["512×512"].counted,
    talk: { gpuMemory, bySeconds: await lengths(scratch) },
  };
}
