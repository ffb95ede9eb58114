<script lang="ts">
  import { untrack } from "svelte";
  import type { Size } from "../../core/tensor";
  import type { Clip } from "../../index";
  import ClipExport from "../film/ClipExport.svelte";
  import FilmList from "../film/FilmList.svelte";
  import FilmPage from "../film/FilmPage.svelte";
  import type { Films } from "../film/films.svelte";
  import Gallery from "../gallery/Gallery.svelte";
  import { titleOf } from "../shared/files";
  import Create from "./Create.svelte";
  import type { Draft } from "./draft.svelte";
  import { followModels } from "./follow-models.svelte";
  import { BATCH_FILE } from "./gallery-store";
  import Header, { pageOf } from "./Header.svelte";
  import ModelsPage from "./ModelsPage.svelte";
  import { isLibrary, openFiles, restoreClip } from "./open-files";
  import Settings from "./Settings.svelte";
  import StorageNotice from "./StorageNotice.svelte";
  import StoragePage from "./StoragePage.svelte";
  import type { Studio } from "./studio.svelte";
  import Toast from "./Toast.svelte";
  import { Updates } from "./updates.svelte";
  import WeightFiles, { weightsAmong } from "./WeightFiles.svelte";

  const { studio, draft, films }: { studio: Studio; draft: Draft; films: Films } = $props();

  let hash = $state(location.hash);
  const page = $derived(pageOf(hash));
  const editor = $derived(films.all.find(({ film }) => hash === `#films/${film.id}`));
  const isWorkspace = $derived(page === "create" || editor !== undefined);
  let filmPage = $state<{ take: (files: File[]) => Promise<void> }>();
  let exported = $state.raw<{ clip: Clip; size?: Size | undefined }>();
  let dragging = $state(false);
  let weightFiles: { take: (files: File[]) => Promise<void> };

  const updates = new Updates();
  untrack(() => followModels(studio, draft));

  /** A batch file may come with the files that it names. */
  async function open(files: File[]): Promise<void> {
    if (files.some(({ name }) => BATCH_FILE.test(name))) {
      location.hash = "create";
      return studio.attempt(() => studio.enqueueBatch(files, draft.batchDefaults));
    }
    const weights = await weightsAmong(files);
    if (weights.length > 0) return weightFiles.take(weights);
    return studio.attempt(async () => {
      if (!filmPage || (await isLibrary(files[0]))) return openFiles(studio, draft, files);
      await filmPage.take(files);
      return undefined;
    });
  }

  function addToFilm(clips: readonly Clip[]): Promise<void> {
    return studio.attempt(async () => {
      const { film } = await films.addClips(
        clips.map(({ video, settings }) => ({ file: video, title: titleOf(settings) })),
      );
      location.hash = `films/${film.id}`;
    });
  }

  function drag(event: DragEvent): void {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    dragging = event.type === "dragover";
    const files = event.type === "drop" ? [...event.dataTransfer.files] : [];
    if (files.length > 0) void open(files);
  }
</script>

<svelte:window onhashchange={() => (hash = location.hash)} ondragover={drag} ondragleave={drag} ondrop={drag} />

<div class={["app", { fills: isWorkspace }]}>
  <Header {page} usesServers={!!(studio.connections.remote ?? studio.connections.endpoint)} />
  <Toast {studio} isOverStage={isWorkspace} />
  <main class={{ stack: !isWorkspace }}>
    <div class="stack notices hide-if-empty">
      {#if updates.waiting}
        {const isBusy = $derived(!!studio.runner.runningId)}
        <div class="card bar">
          <p>A new version of Tabreel is ready.{isBusy ? " You can update when the queue is done." : ""}</p>
          <button class="small" disabled={isBusy} onclick={() => updates.apply()}>Update</button>
        </div>
      {/if}
      <StorageNotice />
      <WeightFiles {studio} {draft} showsButton={page === "models"} bind:this={weightFiles} />
    </div>
    {#if page === "gallery"}
      <Gallery
        {studio}
        {draft}
        onopen={(file) => open([file])}
        onremake={({ settings, inputs }) => studio.attempt(() => restoreClip(studio, draft, settings, inputs))}
        onaddtofilm={addToFilm}
        onexport={(clip) => (exported = { clip })}
        usedBy={(id) => films.usedBy(id)}
      />
    {:else if editor}
      {#key editor}<FilmPage {studio} {films} {editor} bind:this={filmPage} />{/key}
    {:else if page === "films"}
      <FilmList {studio} {films} />
    {:else if page === "models"}
      <ModelsPage {studio} {draft} />
    {:else if page === "storage"}
      <StoragePage {studio} usedBy={(id) => films.usedBy(id)} />
    {:else if page === "settings"}
      <Settings {studio} />
    {:else}
      <Create
        {studio}
        {draft}
        onexport={(clip, size) => (exported = { clip, size })}
        onaddtofilm={(clip) => addToFilm([clip])}
      />
    {/if}
  </main>
</div>

{#if exported}<ClipExport {studio} {draft} {...exported} onclose={() => (exported = undefined)} />{/if}

{#if dragging}
  <div class="drop" aria-hidden="true">
    <h2>Drop it here</h2>
    {#if editor}
      <p>Clips become shots, and a sound the music. A picture is what the selected shot starts from.</p>
    {:else}
      <p>Pictures, a clip or a sound to start from. A LoRA, a checkpoint or a batch file.</p>
      <p>One of our own clips restores its settings, and a library's zip is imported.</p>
    {/if}
  </div>
{/if}

<style>
  .app {
    --controls-width: clamp(20rem, 24vw, 25rem);
    --activity-width: clamp(14rem, 22vw, 23rem);
    display: flex;
    flex-direction: column;
    min-height: 100dvh;
  }

  main.stack {
    width: min(100%, 100rem);
    margin-inline: auto;
    padding: 1.25rem clamp(1rem, 3vw, 2rem) 2rem;
  }

  .fills main {
    display: flex;
    flex: 1;
    flex-direction: column;
    min-height: 0;
  }

  .fills .notices {
    padding: 0.6rem 1rem;
  }

  @media (min-width: 52rem) {
    .fills {
      height: 100dvh;
    }
  }

  .drop {
    position: fixed;
    inset: 1rem;
    z-index: 4;
    display: grid;
    gap: 0.4rem;
    place-content: center;
    padding: 2rem;
    border: 2px dashed var(--accent);
    border-radius: var(--radius);
    text-align: center;
    background: color-mix(in srgb, var(--page) 94%, transparent);
    pointer-events: none;
  }
</style>
