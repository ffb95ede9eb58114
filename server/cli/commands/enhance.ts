import { checkIdea } from "../../../src/request/enhancement";
import { parseRequest, randomSeed, type GenerateRequest } from "../../../src/request/schema";
import { printable, type Reporter } from "../../reporter";
import { JobSetup, type SetupFlags } from "../job-setup";

export type EnhanceFlags = SetupFlags & Pick<GenerateRequest, "seed" | "backend"> & { json?: boolean };

export async function enhance(idea: string, flags: EnhanceFlags, reporter: Reporter): Promise<void> {
  const { seed = randomSeed(), backend } = parseRequest({ prompt: idea, seed: flags.seed, backend: flags.backend });
  checkIdea({ idea, seed });
  const setup = new JobSetup(flags, reporter);
  const prompt = setup.hasEndpoint
    ? (await setup.enhancedAtEndpoint({ prompt: idea, seed, enhance: true })).prompt
    : await setup.inBrowser((app) => app.enhance(idea, { seed, backend }));
  console.log(flags.json ? JSON.stringify({ prompt, originalPrompt: idea, seed }) : printable(prompt));
}
