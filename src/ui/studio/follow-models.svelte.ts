import { untrack } from "svelte";
import type { Draft } from "./draft.svelte";
import { defaultFor } from "./model-choice";
import type { Studio } from "./studio.svelte";

/** Keeps the form on the model that the user chose, or else on the best installed one, as models come and go. */
export function followModels(studio: Studio, draft: Draft): void {
  /** A clip's settings can name a model that was never listed. Only one that has left the list was deleted. */
  const everListed: string[] = [];
  $effect.pre(() => {
    const { models, catalogue } = studio.modelList;
    // The site cannot be reached, and the studio keeps trying.
    if (models.length === 0) return;
    const { chosen, model: current } = draft;
    const ids = models.map(({ id }) => id);
    everListed.push(...ids.filter((id) => !everListed.includes(id)));
    const stays = current !== "" && (ids.includes(current) || !everListed.includes(current));
    const isChosenHere = chosen !== undefined && (ids.includes(chosen) || (chosen === current && stays));
    const usual = defaultFor(catalogue, draft.sources.start !== "Text") ?? (stays ? current : ids.at(0));
    const model = isChosenHere ? chosen : (usual ?? "starter");
    if (model === current) return;
    const size = catalogue.find(({ id }) => id === model)?.size;
    untrack(() => void draft.switchTo(model, size).catch((error: unknown) => studio.showError(error)));
  });
}
