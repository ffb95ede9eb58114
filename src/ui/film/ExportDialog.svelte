<!-- Exports a film, or one clip. -->
<script lang="ts">
  import Download from "@lucide/svelte/icons/download";
  import Close from "@lucide/svelte/icons/x";
  import { onDestroy, type Snippet } from "svelte";
  import { formatBytes } from "../../index";
  import { stemOf } from "../../request/file-stem";
  import { singleClick } from "../shared/clicks";
  import ErrorNote from "../shared/ErrorNote.svelte";
  import { pointAt, saveFile } from "../shared/files";
  import { formatSize } from "../shared/wording";
  import type { Draft } from "../studio/draft.svelte";
  import InstallStatus from "../studio/InstallStatus.svelte";
  import { missingHelper } from "../studio/model-choice";
  import OfferCard from "../studio/OfferCard.svelte";
  import type { Studio } from "../studio/studio.svelte";
  import { ExportRun } from "./export-run.svelte";
  import ExportFields from "./ExportFields.svelte";
  import type { ExportSettings } from "./film-store";
  import FilmPlayer from "./FilmPlayer.svelte";
  import FinishFields from "./FinishFields.svelte";
  import { Playhead } from "./playhead.svelte";
  import { formatSeconds, timelineOf, toExport, type CutShot } from "./shots";

  interface Props {
    studio: Studio;
    draft: Draft;
    /** The file is named after it. */
    title: string;
    shots: CutShot[];
    settings: ExportSettings;
    ownSize?: string;
    /** More fields. */
    children?: Snippet;
    onchange: (change: Partial<ExportSettings>) => void;
    onclose: () => void;
  }

  const { studio, draft, title, shots, settings, ownSize, children, onchange, onclose }: Props = $props();

  const seconds = $derived(timelineOf(shots).seconds);
  const exportedSeconds = $derived(settings.pingPong ? 2 * seconds : seconds);
  const playhead = new Playhead(() => seconds);
  const stem = $derived(stemOf(title));
  const upscaler = $derived(settings.upscale ? missingHelper(studio.modelList.catalogue, "upscaling") : undefined);
  const install = $derived(upscaler && studio.installs.of(upscaler.id));
  let dialog: HTMLDialogElement;
  let run = $state.raw<ExportRun>();
  let fileName = $state("");
  const isRunning = $derived(run?.status === "running");

  async function start(): Promise<void> {
    const { backend, memory, omitPrompt } = draft.preferences;
    const film = { ...settings, omitPrompt, shots: shots.map(toExport) };
    playhead.isPlaying = false;
    fileName = `${stem}-${settings.size}.${settings.format === "png" ? "zip" : settings.format}`;
    const started = new ExportRun("An export", (signal) => studio.reel.exportFilm(film, { signal, backend, memory }));
    run = started;
    await started.ended;
    if (started.result) saveFile(started.result.video, fileName);
  }

  onDestroy(() => run?.cancel());
</script>

<!-- Escape does not end an export that may have taken minutes. -->
<dialog
  class="card"
  aria-labelledby="export"
  oncancel={(event) => isRunning && event.preventDefault()}
  {onclose}
  bind:this={dialog}
  {@attach (element) => element.showModal()}
>
  <div class="bar head">
    <h2 id="export">Export</h2>
    <button class="icon" aria-label="Close" disabled={isRunning} onclick={() => dialog.close()}><Close /></button>
  </div>
  <div class="preview"><FilmPlayer {shots} {settings} {playhead} /></div>
  <fieldset class="stack" disabled={isRunning}>
    <ExportFields {settings} {ownSize} hasCaptions={shots.some(({ caption }) => caption.trim())} {onchange} />
    {#if install}
      <InstallStatus {studio} {install} />
    {:else if upscaler}
      <OfferCard
        {studio}
        {draft}
        needs={[{ reason: "", purpose: "Upscaling", entry: upscaler }]}
        next={undefined}
        isPending={false}
        onaccept={() => studio.installs.start(upscaler)}
      />
    {/if}
    <hr />
    {@render children?.()}
    <FinishFields {settings} {onchange} />
  </fieldset>
  <div class="stack foot">
    {#if run?.status === "failed"}<ErrorNote error={run.failure} />{/if}
    <div role="status">
      {#each run?.notices ?? [] as notice (notice)}<p class="muted">{notice}</p>{/each}
    </div>
    <div class="bar">
      {#if run && isRunning}
        <div class="progress">
          <p class="muted" id="exporting">{run.waiting || `Exporting, ${Math.floor(100 * run.share)}%`}</p>
          <span role="progressbar" aria-labelledby="exporting" aria-valuenow={Math.round(100 * run.share)}>
            <span style:width="{100 * run.share}%"></span>
          </span>
        </div>
      {:else}
        <p class="muted">
          {formatSize(settings.size)} · {settings.fps} fps · {formatSeconds(exportedSeconds)}
        </p>
      {/if}
      {#if run?.result}
        {const { video, captions } = $derived(run.result)}
        <a class="button" href="#download" download={fileName} {@attach pointAt(video)}>
          <Download />Save again, {formatBytes(video.size)}
        </a>
        {#if captions}
          <a class="button" href="#download" download={fileName.replace(/\w+$/, "vtt")} {@attach pointAt(captions)}>
            <Download />Save the captions
          </a>
        {/if}
      {/if}
      <button
        class={{ primary: !isRunning }}
        disabled={!!upscaler}
        onclick={singleClick(() => (isRunning ? run?.cancel() : start()))}
      >
        {isRunning ? "Cancel" : "Export"}
      </button>
    </div>
  </div>
</dialog>

<style>
  dialog {
    width: min(64rem, 100% - 1rem);
    max-width: none;
    max-height: calc(100dvh - 1rem);
    padding: 0 1rem;
  }

  dialog[open] {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 0.75rem 1.25rem;
  }

  .head,
  .foot {
    grid-column: 1 / -1;
    padding-top: 0.75rem;
  }

  .preview {
    display: flex;
    flex-direction: column;
    gap: 0.5rem;
    min-height: 17rem;
  }

  fieldset {
    gap: 0.6rem;
  }

  hr {
    width: 100%;
    margin: 0;
    border: none;
    border-top: 1px solid var(--line);
  }

  .foot {
    position: sticky;
    bottom: 0;
    gap: 0.3rem;
    padding-bottom: 1rem;
    border-top: 1px solid var(--line);
    background: var(--card);
  }

  .progress {
    display: grid;
    gap: 0.25rem;
  }

  @media (min-width: 52rem) {
    dialog[open] {
      grid-template-columns: minmax(0, 1fr) 22rem;
    }

    .preview {
      min-height: min(32rem, 62dvh);
    }
  }
</style>
