/** Reads the prompts, makes each segment in turn, and joins them. */
import { required, toTabreelError } from "../core/errors";
import type { Files } from "../core/inputs";
import { inTurn } from "../core/runtime";
import { range, type Tensor } from "../core/tensor";
import { copySegment, makeSegment, type Keyed } from "./make-segment";
import { PROMPTS_AT_ONCE, type JobPlan } from "./plan";
import { keyOf, runStage, type Workbench } from "./run-stage";

export type { Cache, Workbench } from "./run-stage";

const MOST_WORDS_LISTED = 8;

async function textStage(
  { manifest, prompts, passes }: JobPlan,
  bench: Workbench,
): Promise<Map<string, Keyed<Tensor>>> {
  const { tokenizer, text: encoder, dit } = manifest.parts;
  const model = { tokenizer, encoder, maxLength: dit.config.textLength };
  const keys = await Promise.all(prompts.map((prompt) => keyOf(bench, "text", { ...model, prompt })));
  const texts = await runStage(bench, "text", keys, async (onProgress, missing) => {
    const lots = await inTurn(range(Math.ceil(missing.length / PROMPTS_AT_ONCE)), (lot) => {
      const some = missing.slice(lot * PROMPTS_AT_ONCE, (lot + 1) * PROMPTS_AT_ONCE);
      return bench.stages.encodeText({ ...model, prompts: some.map((index) => prompts[index]) }, onProgress);
    });
    return lots.flat();
  });
  for (const [index, { tokens, unknownWords }] of texts.entries()) {
    const which = index === 0 ? "prompt" : index < passes ? "negative prompt" : "prompt of a later segment";
    if (tokens > model.maxLength) {
      const message = `The ${which} has ${tokens} tokens, and only the first ${model.maxLength} are used.`;
      bench.emit({ type: "notice", code: "prompt-cut", message });
    }
    if (unknownWords.length > 0) {
      const words = unknownWords.slice(0, MOST_WORDS_LISTED).join(" ");
      const message = `${manifest.title} does not know these words of the ${which}: ${words}`;
      bench.emit({ type: "notice", code: "unknown-words", message });
    }
  }
  return new Map(prompts.map((prompt, index) => [prompt, { key: keys[index], value: texts[index].embedding }]));
}

export async function generate(plan: JobPlan, bench: Workbench): Promise<Blob[]> {
  const { segments, source, rates, made } = plan.storyboard;
  const embeddings = made > 0 ? await textStage(plan, bench) : undefined;
  const textsFor = (prompt: string): Keyed<Tensor>[] =>
    [prompt, ...plan.prompts.slice(1, plan.passes)].map((text) => required(embeddings?.get(text), "a prompt"));

  const files: Blob[] = [];
  let opening: Files | undefined;
  for (const [index, { prompt }] of segments.entries()) {
    const count = segments.length;
    if (count > 1) bench.emit({ type: "segment", index, count, status: "started" });
    const { key, value } = await (prompt === undefined
      ? copySegment(plan, bench)
      : makeSegment(plan, bench, index, { texts: textsFor(prompt), opening }));
    for (const notice of index === 0 ? value.notices : []) bench.emit({ type: "notice", ...notice });
    const video = plan.format === "mp4" ? value.files.at(0) : undefined;
    if (count > 1) bench.emit({ type: "segment", index, count, status: "finished", video });
    files.push(...value.files);
    opening = value.tail && { files: value.tail, digest: key };
  }
  if (plan.format === "png" || (files.length === 1 && !source?.sound)) return files;
  const joined = await bench.stages
    .join({ parts: files, fps: rates.shown, sound: source?.sound })
    .catch((error: unknown) => {
      throw toTabreelError(error, "decode");
    });
  return [joined];
}
