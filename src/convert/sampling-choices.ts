/** How a user's own checkpoint is sampled by default, which no file says of itself. */
import * as v from "valibot";
import { validate } from "../core/validate";
import { chooseSampler, RCM_MAX_STEPS } from "../engine/sampling/config";
import type { ModelCard } from "../models/manifest";
import { pickFields } from "../request/options";
import { refuse } from "../request/refuse";
import { schemasOf, type OptionValues } from "../request/schema";

export const SAMPLING_FIELDS = ["sampler", "steps", "guidance", "shift"] as const;
const Choices = v.partial(v.object(schemasOf(SAMPLING_FIELDS)));
/** One that is not given is the base's. */
export type SamplingChoices = OptionValues<(typeof SAMPLING_FIELDS)[number]>;

/** Gives only those fields. */
export function checkSamplingChoices(given: SamplingChoices): SamplingChoices {
  return validate(Choices, pickFields(given, SAMPLING_FIELDS), "invalid-request");
}

export function withSampling(card: ModelCard, choices: SamplingChoices): ModelCard {
  const sampler = chooseSampler(card.sampler, choices);
  const defaults = { ...card.defaults, ...pickFields(choices, ["steps", "guidance"]) } as ModelCard["defaults"];
  if (sampler.kind === "rcm") {
    const which = `the rcm sampler${choices.sampler ? "" : ` of ${card.title}`}`;
    if (choices.shift !== undefined) refuse(`shift cannot go with ${which}. Choose another sampler.`);
    if ((choices.steps ?? choices.sampler) && defaults.steps > RCM_MAX_STEPS)
      refuse(`${which} takes at most ${RCM_MAX_STEPS} steps, not ${defaults.steps}. Choose fewer, or another sampler.`);
  }
  return { ...card, sampler, defaults };
}
