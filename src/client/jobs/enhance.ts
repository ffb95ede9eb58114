/** Turns short prompts into detailed ones, on this device or at an endpoint. */
import { mapSeries } from "../../core/async";
import { fingerprint } from "../../core/bytes";
import { TabreelError } from "../../core/errors";
import { askEndpoint, checkEndpoint, type Endpoint } from "../../net/chat-endpoint";
import { keyOf, runStage } from "../../pipeline/run/cached-stage";
import { checkIdea, type Idea } from "../../request/enhancement";
import type { BackendChoice } from "../../request/schema";
import type { Helper, ModelStore } from "../../storage/model-store";
import { chooseDevice } from "../choose-device";
import type { JobContext } from "../job";

/** The id of an enhancer's pack, or an OpenAI-compatible endpoint. Without one, the host's first enhancer serves. */
export type EnhancerChoice = string | Endpoint;

export async function enhanceAtEndpoint(
  endpoint: Endpoint,
  ideas: readonly Idea[],
  { signal, emit }: JobContext,
): Promise<string[]> {
  const message = `The prompt is sent to ${new URL(checkEndpoint(endpoint).url).origin} to be enhanced.`;
  emit({ type: "notice", code: "remote", message });
  return mapSeries(ideas.map(checkIdea), (idea) =>
    askEndpoint(endpoint, idea, signal, (text) => emit({ type: "text", text })),
  );
}

export async function findEnhancer(
  modelStore: ModelStore,
  wanted: string | undefined,
  signal: AbortSignal,
): Promise<Helper<"enhancer">> {
  const helper = await modelStore.helper("enhancer", signal, wanted);
  if (helper) return helper;
  const problem = `there is no prompt enhancer${wanted ? ` named ${wanted}` : ""}.`;
  const advice = "Run: tabreel pull enhancer, where the models are served, or set an endpoint.";
  throw new TabreelError("model-not-found", `${problem} ${advice}`);
}

export async function enhanceOnDevice(
  { id: wanted, backend }: { id: string | undefined; backend: BackendChoice },
  given: readonly Idea[],
  context: JobContext,
): Promise<string[]> {
  const { signal, emit, workers, modelStore } = context;
  const ideas = given.map(checkIdea);
  const { id, manifest } = await findEnhancer(modelStore, wanted, signal);
  const { limits, ...device } = await chooseDevice({ backend, kernels: "onnxruntime" }, signal, emit);
  await modelStore.ensureHelper({ id, manifest }, context);
  const stages = workers.stagesFor({ ...modelStore.locationOf(id), device }, signal);
  const stageContext = { ...context, stages, device };
  const weights = await fingerprint(manifest.parts);
  const keys = await Promise.all(ideas.map((idea) => keyOf(stageContext, "enhance", { weights, ...idea })));
  return runStage(stageContext, "enhance", keys, (onProgress, missing) =>
    stages.enhance({ ...manifest.parts, ideas: missing.map((index) => ideas[index]) }, onProgress, (_, text) =>
      emit({ type: "text", text }),
    ),
  );
}
