/** Finds a request's LoRAs, among its files or those that the browser keeps, and fits them to its model. */
import { mapSeries } from "../../core/async";
import type { Manifest } from "../../models/manifest";
import { readLora, refuse } from "../../models/wan/lora/read";
import { LoraStack } from "../../models/wan/lora/stack";
import { readTriggerWords } from "../../models/wan/lora/trigger-words";
import { fetchMedia } from "../../net/fetch-media";
import type { Resources } from "../../pipeline/plan";
import type { LoraChoice, MediaSource } from "../../request/inputs";
import type { LoraFile, LoraStore } from "../../storage/lora-store";
import { callOnce } from "../stages/stage-worker";

const hashes = new WeakMap<Blob, string>();

/** A LoRA is hundreds of megabytes, so a worker hashes it, and only once. */
async function hashOf(file: Blob, signal: AbortSignal): Promise<string> {
  const hash = hashes.get(file) ?? (await callOnce("reader", signal, "hash", file));
  hashes.set(file, hash);
  return hash;
}

async function fileOf(source: MediaSource, signal: AbortSignal): Promise<{ file: Blob; name: string }> {
  const file = source instanceof Blob ? source : await fetchMedia(source, location.href, signal);
  return { file, name: (file instanceof File && file.name) || "LoRA" };
}

/** Refuses what is no LoRA. */
export async function openLora(source: MediaSource, signal: AbortSignal): Promise<LoraFile> {
  const { file, name } = await fileOf(source, signal);
  await readLora(file, name);
  return { file, name, sha256: await hashOf(file, signal) };
}

export async function openLoras(
  choices: readonly LoraChoice[],
  { parts: { dit, vace } }: Manifest,
  store: LoraStore,
  signal: AbortSignal,
): Promise<Resources["loras"]> {
  if (choices.length === 0) return undefined;
  const found = await mapSeries(choices, async ({ file, sha256 = "", name, strength = 1 }) => {
    const source = file ? await fileOf(file, signal) : await store.get(sha256);
    if (!source) refuse(name ?? sha256, "is not in this browser. Give its file again");
    return { file: source.file, name: name ?? source.name, strength };
  });
  // One for another model is refused before it is hashed.
  const { ranks, counts } = await LoraStack.open(found, { ...dit.tensors, ...vace?.tensors });
  const loras = await mapSeries(found, async (lora, index) => {
    const { file, sha256: expected } = choices[index];
    const sha256 = (file ? undefined : expected) ?? (await hashOf(lora.file, signal));
    if ((expected ?? sha256) !== sha256) refuse(lora.name, "is not the file that its sha256 names");
    return { ...lora, sha256 };
  });
  return { loras, ranks, counts, triggerWords: await mapSeries(loras, ({ file }) => readTriggerWords(file)) };
}
