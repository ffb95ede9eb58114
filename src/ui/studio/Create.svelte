<script lang="ts">
  import { untrack } from "svelte";
  import type { Size } from "../../core/tensor";
  import type { Clip } from "../../index";
  import { familyOf, takes } from "../../models/families";
  import SourceFields from "../editor/SourceFields.svelte";
  import SourcePreview from "../editor/SourcePreview.svelte";
  import Choice from "../shared/Choice.svelte";
  import FileButton from "../shared/FileButton.svelte";
  import { SMALL_DOWNLOAD_BYTES } from "../shared/presets";
  import { formatSize } from "../shared/wording";
  import type { Draft } from "./draft.svelte";
  import Examples from "./Examples.svelte";
  import LargerModel from "./LargerModel.svelte";
  import ModelFields from "./ModelFields.svelte";
  import ModelNotes from "./ModelNotes.svelte";
  import { isInstallable, offersFor } from "./needs";
  import Offers from "./Offers.svelte";
  import { Planner } from "./planner.svelte";
  import PlanSummary from "./PlanSummary.svelte";
  import Presets from "./Presets.svelte";
  import PromptBox from "./PromptBox.svelte";
  import Result from "./Result.svelte";
  import type { Studio } from "./studio.svelte";
  import Workspace from "./Workspace.svelte";

  interface Props {
    studio: Studio;
    draft: Draft;
    onexport: (clip: Clip, size?: Size) => void;
    onaddtofilm: (clip: Clip) => void;
  }

  const { studio, draft, onexport, onaddtofilm }: Props = $props();
  const { manifest, fields, sources, largeSize } = $derived(draft);
  const { models, catalogue } = $derived(studio.modelList);

  const planner = new Planner(
    untrack(() => studio),
    () => {
      if (!manifest || sources.missing) return undefined;
      return sources.isLive ? { ...draft.request, audio: new MediaStream() } : draft.request;
    },
  );
  const offers = $derived(offersFor(draft, catalogue, planner.lacksModel));
  /** Otherwise the model sets the shape, and the sound the length. */
  const hasPresets = $derived(!manifest || !familyOf(manifest).timing);
  const laterSegments = $derived((planner.plan?.segments ?? 1) - (sources.doing === "Extend" ? 2 : 1));
  let chosenVariations = $state(1);
  const variations = $derived(hasPresets ? chosenVariations : 1);

  // The stage shows the source whenever that changes, and the result from Generate on.
  let view = $state<"Source" | "Result">(untrack(() => (studio.queue.jobs.length > 0 ? "Result" : "Source")));
  const showsSource = $derived(sources.shown && view === "Source");
  $effect(() => {
    void [sources.shown, sources.task, { ...sources.fields }];
    return () => (view = "Source");
  });

  function showResult(): void {
    view = "Result";
    // On a phone the page may have been scrolled past the stage.
    scrollTo({ top: 0 });
  }

  function submit(count = variations): void {
    void studio.attempt(async () => {
      const started = sources.isLive ? studio.runner.speak(draft.request) : studio.enqueue(draft.request, count);
      showResult();
      await started;
    });
  }

  function tryExample(example: string, all: string[]): void {
    const before = draft.saved;
    Object.assign(fields, { prompt: example, originalPrompt: undefined, enhancedPrompt: undefined });
    const bytes = planner.downloadBytes ?? models.find(({ id }) => id === draft.model)?.downloadBytes ?? Infinity;
    if (!studio.connections.remote && bytes <= SMALL_DOWNLOAD_BYTES) submit(1);
    if (!["", ...all].includes(before.fields.prompt))
      studio.offerUndo("The example replaced your prompt.", () => draft.open(before));
  }
</script>

<Workspace {studio}>
  {#snippet switcher()}
    {#if sources.shown && studio.runner.run}
      <Choice label="Show" hidesLabel options={["Source", "Result"]} value={view} onchoose={(it) => (view = it)} />
    {/if}
  {/snippet}

  {#snippet stage()}
    {#if showsSource}<SourcePreview {sources} {manifest} size={draft.size} />{/if}
    <Result {studio} {draft} showsScreen={!showsSource} {onexport} {onaddtofilm} />
    <Offers {studio} {draft} {offers} {variations} onstart={showResult} />
    {#if sources.start === "Text" && takes(manifest, "prompt")}<Examples {manifest} onchoose={tryExample} />{/if}
  {/snippet}

  {#snippet prompt()}
    <PromptBox
      {studio}
      {draft}
      isBlocked={!!(sources.missing ?? planner.refusal)}
      isPrimary={!offers.some(isInstallable)}
      onsubmit={submit}
    />
  {/snippet}

  {#snippet summary()}
    {#if sources.missing}
      <p>{sources.missing}</p>
    {:else if manifest}
      <PlanSummary {planner} isLive={sources.isLive} />
    {/if}
    {#if largeSize}
      <p>
        {largeSize.width}×{largeSize.height} is far beyond this model's size.
        {fields.forcesSize ? "" : `It is made at ${formatSize(draft.request.size ?? "")}, and Export enlarges it.`}
        <label><input type="checkbox" bind:checked={fields.forcesSize} /> Generate at this size anyway</label>
      </p>
    {/if}
  {/snippet}

  {#snippet controls()}
    <div class="stack">
      <SourceFields {sources} {manifest} offersMicrophone />
    </div>
    <div class="stack">
      <ModelFields {studio} {draft}>
        {#if hasPresets}<Presets {draft} {laterSegments} bind:variations={chosenVariations} />{/if}
      </ModelFields>
    </div>
    <div class="stack">
      {#if manifest}<ModelNotes {manifest} {catalogue} />{/if}
      {#if takes(manifest, "prompt")}<LargerModel {studio} {draft} />{/if}
      <div class="bar">
        <p class="muted">Many prompts, as CSV or JSON</p>
        <FileButton
          label="Run a batch"
          multiple
          onfiles={(files) => studio.attempt(() => studio.enqueueBatch(files, draft.batchDefaults))}
        />
      </div>
    </div>
  {/snippet}
</Workspace>
