import { toTabreelError, type DevicePlan, type GenerateRequest, type TabreelError } from "../../index";
import type { Studio } from "./studio.svelte";

const TYPING_PAUSE_MS = 250;

/** The plan of a form's request, which follows the form. It has to be made while a component is. */
export class Planner {
  /** These two stay until there is a new answer, so that the page does not flicker. */
  plan = $state.raw<DevicePlan>();
  lacksModel = $state(false);
  /** These two are only ever about the request as it is now. */
  refusal = $state.raw<TabreelError>();
  downloadBytes = $state<number>();
  private attempts = $state(0);

  constructor({ reel, connections, runner, modelList }: Studio, request: () => GenerateRequest | undefined) {
    const question = $derived.by(() => {
      const causes = [connections.remote, connections.endpoint, this.attempts];
      try {
        return { causes, request: request() };
      } catch (error) {
        return { causes, refusal: toTabreelError(error) };
      }
    });

    $effect(() => {
      this.refusal = question.refusal;
    });

    // These change by themselves, and may change the answer. A refusal stands until the new one is there.
    const inputs = $derived({ ...question, causes: [runner.runningId, modelList.catalogue, modelList.loras] });

    $effect(() => {
      const { request } = inputs;
      this.downloadBytes = undefined;
      if (!request) return;
      let isCurrent = true;
      const show = (plan?: DevicePlan, refusal?: TabreelError): void => {
        const lacksModel = refusal?.code === "model-not-found";
        if (isCurrent) Object.assign(this, { plan, refusal, lacksModel, downloadBytes: plan?.downloadBytes });
      };
      const timer = setTimeout(() => {
        reel.plan(request).then(show, (error: unknown) => show(undefined, toTabreelError(error)));
      }, TYPING_PAUSE_MS);
      return () => {
        isCurrent = false;
        clearTimeout(timer);
      };
    });
  }

  checkAgain(): void {
    this.attempts++;
  }
}
