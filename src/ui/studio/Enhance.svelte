<!-- Writes the prompt out in its own box, where it can then be edited. -->
<script lang="ts">
  import Sparkles from "@lucide/svelte/icons/sparkles";
  import { onDestroy, untrack } from "svelte";
  import { formatBytes, toTabreelError, type CatalogueEntry } from "../../index";
  import { explainError } from "../shared/explain-error";
  import type { Draft } from "./draft.svelte";
  import { missingHelper } from "./model-choice";
  import OfferCard from "./OfferCard.svelte";
  import type { Studio } from "./studio.svelte";

  const { studio, draft }: { studio: Studio; draft: Draft } = $props();
  const { fields } = $derived(draft);

  let abort: AbortController | undefined;
  let status = $state("");
  const { endpoint } = $derived(studio.connections);
  const stored = $derived(studio.modelList.enhancer);
  const missing = $derived((endpoint ?? stored) ? undefined : missingHelper(studio.modelList.catalogue, "enhancement"));
  const installable = $derived(missing?.unavailable ? undefined : missing);
  let showsOffer = $state(false);
  const hint = $derived.by(() => {
    if (endpoint) return `Enhance sends your words to ${endpoint.url}`;
    return stored && !stored.ready ? `The enhancer is a download of ${formatBytes(stored.downloadBytes)}.` : "";
  });

  async function enhance(): Promise<void> {
    const { prompt, originalPrompt, enhancedPrompt } = fields;
    // Starting again from the first words would lose the user's edits.
    const idea = prompt === enhancedPrompt ? (originalPrompt ?? prompt) : prompt;
    const show = (text: string): void =>
      void Object.assign(fields, { prompt: text, enhancedPrompt: text, originalPrompt: idea });
    abort = new AbortController();
    draft.isEnhancing = true;
    status = "Starting…";
    const job = studio.reel.enhance(idea, {
      seed: fields.seed ?? undefined,
      backend: draft.preferences.backend,
      signal: abort.signal,
    });
    try {
      for await (const event of job) {
        if (event.type === "download")
          status = `Downloading ${formatBytes(event.loaded)} of ${formatBytes(event.total)}…`;
        if (event.type === "notice" && event.code === "waiting") status = event.message;
        if (event.type === "progress" && event.task === "loading") status = "Loading…";
        if (event.type === "text") {
          show(event.text);
          status = "Writing…";
        }
      }
      show((await job.result).prompt);
      status = "";
    } catch (thrown) {
      // What was written before a stop is the user's to keep.
      const { code } = toTabreelError(thrown);
      if (code !== "cancelled") Object.assign(fields, { prompt, originalPrompt, enhancedPrompt });
      status = code === "cancelled" ? "" : explainError(thrown).text;
    }
    draft.isEnhancing = false;
    await studio.modelList.refreshExtras();
  }

  async function install(entry: CatalogueEntry): Promise<void> {
    await studio.installs.start(entry);
    draft.awaitedEnhancer = entry.id;
  }

  $effect(() => {
    if (!draft.awaitedEnhancer || studio.installs.of(draft.awaitedEnhancer)) return;
    [draft.awaitedEnhancer, showsOffer] = [undefined, false];
    untrack(() => void (stored && fields.prompt.trim() !== "" && enhance()));
  });

  // An error was about the enhancer before.
  $effect(() => {
    void endpoint;
    status = "";
  });

  function undo(): void {
    Object.assign(fields, { prompt: fields.originalPrompt, originalPrompt: undefined, enhancedPrompt: undefined });
  }

  onDestroy(() => abort?.abort());
</script>

{#if draft.isEnhancing}
  <button type="button" class="small" onclick={() => abort?.abort()}>Stop writing</button>
{:else if endpoint ?? stored ?? installable ?? fields.originalPrompt}
  <button
    type="button"
    class="small"
    disabled={fields.prompt.trim() === ""}
    onclick={() => (installable ? (showsOffer = !showsOffer) : enhance())}
  >
    <Sparkles />{fields.originalPrompt === undefined ? "Enhance" : "Enhance again"}
  </button>
  {#if fields.originalPrompt !== undefined}<button type="button" class="small" onclick={undo}>Use my words</button>{/if}
{/if}
<p class="muted" aria-live="polite">
  {status || (fields.originalPrompt === undefined ? hint : `From: ${fields.originalPrompt}`)}
</p>
{#if installable && (showsOffer || draft.awaitedEnhancer)}
  <div class="whole">
    <OfferCard
      {studio}
      {draft}
      needs={[{ reason: "Writing out a prompt takes a small language model.", entry: installable }]}
      next="enhance the prompt"
      isPending={draft.awaitedEnhancer !== undefined}
      onaccept={() => install(installable)}
    />
  </div>
{/if}

<style>
  .whole {
    flex-basis: 100%;
    order: 1;
  }

  p {
    flex: 1 1 0;
    max-height: 3em;
    overflow: hidden;
    overflow-wrap: anywhere;
  }
</style>
