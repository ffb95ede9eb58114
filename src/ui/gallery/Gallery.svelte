<script lang="ts">
  import Film from "@lucide/svelte/icons/film";
  import SearchX from "@lucide/svelte/icons/search-x";
  import { tick, untrack } from "svelte";
  import type { Task } from "../editor/sources.svelte";
  import FileButton from "../shared/FileButton.svelte";
  import { saveFile } from "../shared/files";
  import type { Draft } from "../studio/draft.svelte";
  import { idsOf, type SavedClip } from "../studio/gallery-store";
  import { countOf, leftOutMessage } from "../studio/message";
  import type { Studio } from "../studio/studio.svelte";
  import { clipActions } from "./clip-actions";
  import ClipDetail from "./ClipDetail.svelte";
  import ClipGrid from "./ClipGrid.svelte";
  import { ANY_TIME, isWithin, periodsOf } from "./dates";
  import DeleteDialog from "./DeleteDialog.svelte";
  import { downloadClip, downloadClips } from "./download";
  import Filters from "./Filters.svelte";
  import { search } from "./search";
  import { Selection } from "./selection.svelte";
  import SelectionBar from "./SelectionBar.svelte";

  interface Props {
    studio: Studio;
    draft: Draft;
    onopen: (file: File) => unknown;
    onremake: (clip: SavedClip) => unknown;
    onaddtofilm: (clips: SavedClip[]) => unknown;
    /** Opens the export dialog. */
    onexport: (clip: SavedClip) => unknown;
    /** The titles of the films that use a clip. */
    usedBy: (id: string) => string[];
  }

  const { studio, draft, onopen, onremake, onaddtofilm, onexport, usedBy }: Props = $props();
  const { library } = $derived(studio);
  const { favourites } = $derived(library);

  const UNFILTERED = { query: "", period: ANY_TIME.label, onlyFavourites: false };
  let filters = $state({ ...UNFILTERED });
  const periods = $derived(periodsOf(library.clips, Date.now()));
  const found = $derived.by(() => {
    const period = periods.find(({ label }) => label === filters.period) ?? ANY_TIME;
    return search(library.clips, filters.query).filter(
      ({ id, madeAt }) => isWithin(madeAt, period) && (!filters.onlyFavourites || favourites.has(id)),
    );
  });

  const selection = new Selection(() => library.clips);
  /** The clip in the large player, among those that were found when it opened. */
  let viewed = $state.raw<{ clips: readonly SavedClip[]; index: number }>();
  let toDelete = $state.raw<SavedClip[]>();
  let zipping = $state<"selection" | "everything">();
  let heading: HTMLElement;
  let grid = $state<ReturnType<typeof ClipGrid>>();

  const actions = $derived(
    clipActions({
      remake: onremake,
      vary: (clip) => studio.attempt(() => vary(clip)),
      extend: (clip) => startFrom(clip, "Extend"),
      edit: (clip) => startFrom(clip, "Inpaint"),
      addToFilm: (clip) => onaddtofilm([clip]),
      export: onexport,
      download: (clip) => studio.attempt(() => downloadClip(clip, draft.preferences)),
      delete: (clip) => (toDelete = [clip]),
    }),
  );

  // The large player would hide a message.
  $effect(() => {
    if (studio.message) untrack(closePlayer);
  });

  async function vary({ settings: { seed, ...settings }, inputs }: SavedClip): Promise<void> {
    await studio.enqueue({ ...settings, ...inputs, ...draft.preferences });
    location.hash = "create";
  }

  function startFrom(clip: SavedClip, task: Task): Promise<void> {
    return studio.attempt(async () => {
      await draft.startFrom(clip, task);
      location.hash = "create";
    });
  }

  function toggleFavourite(clips: SavedClip[]): void {
    const isFavourite = !clips.every(({ id }) => favourites.has(id));
    library.setFavourite(clips, isFavourite).catch((error: unknown) => studio.showError(error));
  }

  async function zip(what: typeof zipping, save: () => Promise<void>): Promise<void> {
    if (zipping) return;
    zipping = what;
    await studio.attempt(save);
    zipping = undefined;
  }

  async function downloadMany(clips: SavedClip[]): Promise<void> {
    const leftOut = await downloadClips(clips, draft.preferences);
    if (leftOut.length > 0) studio.message = leftOutMessage(leftOut);
  }

  function placeOf(clips: readonly SavedClip[]): number {
    const ids = idsOf(clips);
    const index = found.findIndex(({ id }) => ids.has(id));
    return Math.max(0, index);
  }

  async function focusClip(index: number): Promise<void> {
    await tick();
    if (found.length > 0) await grid?.focus(index);
    else heading.focus();
  }

  function showAll(): void {
    filters = { ...UNFILTERED };
    void focusClip(0);
  }

  function step(by: number): void {
    if (viewed?.clips[viewed.index + by]) viewed = { ...viewed, index: viewed.index + by };
  }

  function closePlayer(): void {
    if (viewed) void focusClip(placeOf([viewed.clips[viewed.index]]));
    viewed = undefined;
  }

  function clearSelection(): void {
    const wasInBar = document.activeElement?.closest("[aria-label=Selection]");
    if (wasInBar) void focusClip(placeOf(selection.clips));
    selection.clear();
  }

  /** The focus goes to the clip that takes the place of the first. */
  async function answerDelete(isConfirmed: boolean): Promise<void> {
    const clips = toDelete ?? [];
    toDelete = undefined;
    if (!isConfirmed) return;
    const index = placeOf(clips);
    viewed = undefined;
    await studio.attempt(() => studio.deleteClips(clips));
    selection.set(clips, false);
    await focusClip(index);
  }

  function onkeydown({ key, ctrlKey, metaKey, shiftKey, target }: KeyboardEvent): void {
    if ((target as Element).closest("dialog, [type=search]")) return;
    if (key === "Escape") clearSelection();
    const action = studio.message?.action;
    if (key === "z" && (ctrlKey || metaKey) && !shiftKey && action?.label === "Undo") void action.run();
  }
</script>

<svelte:window {onkeydown} />

<div class="stack">
  <div class="bar">
    <div class="heading">
      <h2 tabindex="-1" bind:this={heading}>Gallery</h2>
      <p class="muted" aria-live="polite">
        {#if found.length < library.clips.length}{found.length.toLocaleString("en")} of{/if}
        {countOf(library.clips.length, "clip")}
      </p>
    </div>
    <div class="buttons">
      <FileButton label="Open a clip or a zip" accept=".mp4,.zip" onfiles={([file]) => onopen(file)} />
      <button
        class="small"
        onclick={() => zip("everything", async () => saveFile(await studio.exportAll(), "tabreel-library.zip"))}
      >
        {zipping === "everything" ? "Exporting…" : "Export everything"}
      </button>
    </div>
  </div>

  {#if library.clips.length === 0}
    <div class="empty">
      <Film />
      <p>Your clips are kept here, on this device.</p>
      <a class="button" href="#create">Make the first one</a>
    </div>
  {:else}
    <Filters
      {periods}
      bind:query={filters.query}
      bind:period={filters.period}
      bind:onlyFavourites={filters.onlyFavourites}
    />
    {#if selection.clips.length > 0}
      <SelectionBar
        {selection}
        {found}
        {favourites}
        {onaddtofilm}
        isZipping={zipping === "selection"}
        onfavourite={toggleFavourite}
        ondownload={(clips) => zip("selection", () => downloadMany(clips))}
        ondelete={(clips) => (toDelete = clips)}
        onclear={clearSelection}
      />
    {/if}
    {#if found.length === 0}
      <div class="empty">
        <SearchX />
        <p>No clip matches.</p>
        <button onclick={showAll}>Show all clips</button>
      </div>
    {:else}
      <ClipGrid
        clips={found}
        filters={JSON.stringify(filters)}
        {actions}
        {favourites}
        {selection}
        onopen={(clip) => (viewed = { clips: found, index: found.indexOf(clip) })}
        onfavourite={(clip) => toggleFavourite([clip])}
        ondelete={(clips) => (toDelete = clips)}
        bind:this={grid}
      />
    {/if}
  {/if}
</div>

{#if viewed}
  {const clip = $derived(viewed.clips[viewed.index])}
  <ClipDetail
    {clip}
    index={viewed.index}
    count={viewed.clips.length}
    {actions}
    isFavourite={favourites.has(clip.id)}
    films={usedBy(clip.id)}
    onfavourite={() => toggleFavourite([clip])}
    onstep={step}
    onclose={closePlayer}
  />
{/if}
{#if toDelete}<DeleteDialog clips={toDelete} {favourites} {usedBy} onclose={answerDelete} />{/if}

<style>
  .heading {
    display: flex;
    gap: 0.6rem;
    align-items: baseline;
    white-space: nowrap;
  }

  .empty {
    gap: 0.75rem;
    padding-block: 6rem;
  }

  .empty > :global(svg) {
    font-size: 2rem;
    color: var(--muted);
  }
</style>
