/** What the jobs of a batch do together. The results are left in the cache, for each job to find in its turn. */
import { blobsOf } from "../../models/manifest";
import type { JobPlan } from "../../pipeline/plan";
import { encodePrompts } from "../../pipeline/run/encode-prompts";
import { runsRemotely } from "../../request/remote";
import { chooseDevice } from "../choose-device";
import type { JobContext } from "../job";
import { withRemoteStages } from "../stages/remote-stages";

/** Encodes the prompts in one pass for each model. */
export async function prefetchBatch(plans: readonly JobPlan[], context: JobContext): Promise<void> {
  const { signal, emit, workers, modelStore } = context;
  const prompted = plans.filter(({ prompts, timeline }) => prompts.length > 0 && timeline.made > 0);
  const warnings = prompted.flatMap(({ notices }) => notices).filter(({ code }) => code === "remote");
  for (const message of new Set(warnings.map(({ message }) => message)))
    emit({ type: "notice", code: "remote", message });

  const kindOf = ({ settings, backend, precision, kernels }: JobPlan): string =>
    [settings.model, backend, precision, kernels].join();
  for (const kind of new Set(prompted.map(kindOf))) {
    const alike = prompted.filter((plan) => kindOf(plan) === kind);
    const [{ manifest, settings, remote }] = alike;
    const isLocal = !runsRemotely(remote, "text");
    const { limits, ...device } = await chooseDevice(alike[0], signal, emit);
    const blobs = blobsOf([manifest.parts.tokenizer, manifest.parts.text]);
    if (isLocal) await modelStore.ensureDownloaded(settings.model, manifest, blobs, context);
    // No plan has left room for so many prompts beside a warm DiT.
    if (isLocal && device.backend === "webgpu") workers.terminate();
    const local = workers.stagesFor({ ...modelStore.locationOf(settings.model), device }, signal);
    const stages = withRemoteStages(local, { ...alike[0], previewDecoder: undefined }, context);
    const prompts = [...new Set(alike.flatMap(({ prompts }) => prompts))];
    await encodePrompts(manifest, prompts, { ...context, stages, device, remote });
  }
}
