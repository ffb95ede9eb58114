import { fingerprint } from "../../core/bytes";
import type { SoundPlan } from "../plan/sound";
import { inStage } from "./cached-stage";
import type { AudioFeed, StageContext } from "./context";

/** Decodes a file's sound, all at once and into a temporary file. */
export async function fileAudio({ digest, ...sound }: SoundPlan, { stages, emit }: StageContext): Promise<AudioFeed> {
  const { start, seconds } = sound;
  const { isSilent, ...pcm } = await inStage("audio", stages.decodeSound(sound));
  if (isSilent) emit({ type: "notice", code: "silent", message: "The audio holds only silence." });
  return {
    digest: await fingerprint([digest, start, seconds]),
    until: () => Promise.resolve({ pcm, seconds }),
  };
}
