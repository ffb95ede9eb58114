import { mapSeries } from "../../core/async";
import { spansOf, type Tensor } from "../../core/tensor";
import type { Manifest } from "../../models/manifest";
import { PROMPTS_AT_ONCE } from "../../models/umt5/memory";
import type { EncodedText } from "../../models/umt5/run";
import type { JobPlan } from "../plan";
import { keyOf, runStage, type Keyed } from "./cached-stage";
import type { StageContext } from "./context";

const MAX_WORDS_LISTED = 8;

/** The text stage. */
export async function encodePrompts(
  { parts }: Manifest,
  prompts: readonly string[],
  context: StageContext,
): Promise<Keyed<EncodedText>[]> {
  const model = { tokenizer: parts.tokenizer, encoder: parts.text, maxLength: parts.dit.config.textLength };
  const keys = await Promise.all(prompts.map((prompt) => keyOf(context, "text", { ...model, prompt })));
  const texts = await runStage(context, "text", keys, async (onProgress, missing) => {
    const uncached = missing.map((index) => prompts[index]);
    const batches = await mapSeries(spansOf(uncached.length, PROMPTS_AT_ONCE), ([start, end]) =>
      context.stages.encodeText({ ...model, prompts: uncached.slice(start, end) }, onProgress),
    );
    return batches.flat();
  });
  return texts.map((value, index) => ({ key: keys[index], value }));
}

/** Gives each of the job's prompts its embedding, and says what the model could not read of them. */
export async function readPrompts(
  { manifest, prompts, passes }: JobPlan,
  context: StageContext,
): Promise<Map<string, Keyed<Tensor>>> {
  const texts = await encodePrompts(manifest, prompts, context);
  const { textLength } = manifest.parts.dit.config;
  for (const [index, { value }] of texts.entries()) {
    const { tokens, unknownWords } = value;
    const which = index === 0 ? "prompt" : index < passes ? "negative prompt" : "prompt of a later segment";
    if (tokens > textLength) {
      const message = `The ${which} has ${tokens} tokens, and only the first ${textLength} are used.`;
      context.emit({ type: "notice", code: "prompt-cut", message });
    }
    if (unknownWords.length > 0) {
      const words = unknownWords.slice(0, MAX_WORDS_LISTED).join(" ");
      const message = `${manifest.title} does not know these words of the ${which}: ${words}`;
      context.emit({ type: "notice", code: "unknown-words", message });
    }
  }
  return new Map(prompts.map((prompt, index) => [prompt, { ...texts[index], value: texts[index].value.embedding }]));
}
