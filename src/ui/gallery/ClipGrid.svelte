<!-- Clips under their dates. More are drawn as the end comes near, up to a page of them. -->
<script lang="ts">
  import { tick } from "svelte";
  import type { SavedClip } from "../studio/gallery-store";
  import { cardAfterKey } from "./arrow-keys";
  import type { ClipAction } from "./clip-actions";
  import ClipCard from "./ClipCard.svelte";
  import { groupByDate } from "./dates";
  import { watchNearness } from "./nearness";
  import type { Selection } from "./selection.svelte";

  interface Props {
    clips: readonly SavedClip[];
    /** Changes with the filters, and the grid then starts again from its first clips. */
    filters: unknown;
    actions: ClipAction[];
    favourites: ReadonlySet<string>;
    selection: Selection;
    onopen: (clip: SavedClip) => void;
    onfavourite: (clip: SavedClip) => void;
    ondelete: (clips: SavedClip[]) => void;
  }

  const { clips, filters, actions, favourites, selection, onopen, onfavourite, ondelete }: Props = $props();

  /** Few enough to be drawn in a frame or two. */
  const STEP = 12;
  /** A search takes every card away at once, which must not stall the page. */
  const PAGE_SIZE = 96;
  let grid: HTMLElement;
  let playingId = $state<string>();
  let wanted = $derived((void filters, STEP));
  let wantedPage = $derived((void filters, 0));
  const pages = $derived(Math.ceil(clips.length / PAGE_SIZE));
  const page = $derived(Math.min(wantedPage, pages - 1));
  const first = $derived(page * PAGE_SIZE);
  const onPage = $derived(clips.slice(first, first + PAGE_SIZE));
  const groups = $derived(groupByDate(onPage.slice(0, wanted), Date.now()));
  const isSelecting = $derived(selection.ids.size > 0);

  const cards = (): HTMLElement[] => [...grid.querySelectorAll<HTMLElement>("[data-clip]")];

  /** On the clip at this index, or else on the last. */
  export async function focus(index: number): Promise<void> {
    const place = Math.min(index, clips.length - 1);
    const itsPage = Math.floor(place / PAGE_SIZE);
    wanted = Math.max(itsPage === page ? wanted : STEP, (place % PAGE_SIZE) + 1);
    wantedPage = itsPage;
    await tick();
    cards()[place % PAGE_SIZE]?.querySelector("button")?.focus();
  }

  function select(clip: SavedClip, { shiftKey }: MouseEvent): void {
    if (shiftKey) selection.toggleRange(clip, clips);
    else selection.toggle(clip);
  }

  /** A finger cannot hover, so its first tap on a poster plays it. */
  function press(clip: SavedClip, event: MouseEvent): void {
    const isTap = matchMedia("(hover: none)").matches && (event.target as Element).closest(".poster");
    if (isSelecting || event.shiftKey || event.ctrlKey || event.metaKey) select(clip, event);
    else if (isTap && playingId !== clip.id) playingId = clip.id;
    else onopen(clip);
  }

  function play({ id }: SavedClip, isPlaying: boolean): void {
    if (isPlaying || playingId === id) playingId = isPlaying ? id : undefined;
  }

  function onkeydown(event: KeyboardEvent): void {
    const { key, altKey, ctrlKey, metaKey } = event;
    const all = cards();
    const index = all.findIndex((card) => card.contains(event.target as Node));
    if (index < 0 || altKey) return;
    if (ctrlKey || metaKey) {
      if (key !== "a") return;
      selection.set(clips, true);
    } else if (key === "Delete" || key === "Backspace") ondelete(isSelecting ? selection.clips : [onPage[index]]);
    else if (key === "x") selection.toggle(onPage[index]);
    else if (key === "f") onfavourite(onPage[index]);
    else {
      const next = cardAfterKey(key, all, index);
      if (!next) return;
      next.querySelector("button")?.focus();
    }
    event.preventDefault();
  }
</script>

<!-- svelte-ignore a11y_no_static_element_interactions (the keys come from the cards' buttons) -->
<div class={["stack", { selecting: isSelecting }]} {onkeydown} bind:this={grid}>
  {#each groups as { period, clips: dated } (period.label)}
    <div>
      <h3>{period.label}</h3>
      <ul aria-label="Clips: {period.label}">
        {#each dated as clip (clip)}
          <ClipCard
            {clip}
            {actions}
            isFavourite={favourites.has(clip.id)}
            isSelected={selection.ids.has(clip.id)}
            isPlaying={playingId === clip.id}
            onplay={(isPlaying) => play(clip, isPlaying)}
            onpress={(event) => press(clip, event)}
            onselect={(event) => select(clip, event)}
            onfavourite={() => onfavourite(clip)}
          />
        {/each}
      </ul>
    </div>
  {/each}
  {#if wanted < onPage.length}
    <!-- A new one is watched each time, as the end may still be near. -->
    {#key wanted}
      <button onclick={() => focus(first + wanted)} {@attach watchNearness((isNear) => isNear && (wanted += STEP))}>
        Show more
      </button>
    {/key}
  {:else if pages > 1}
    <div class="pages">
      <button disabled={page === 0} onclick={() => focus(first - PAGE_SIZE)}>Newer</button>
      <p class="muted">Page {page + 1} of {pages}</p>
      <button disabled={page === pages - 1} onclick={() => focus(first + PAGE_SIZE)}>Older</button>
    </div>
  {/if}
</div>

<style>
  h3 {
    margin-bottom: 0.25rem;
    color: var(--muted);
  }

  ul {
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(16rem, 1fr));
    gap: 0.5rem 0.25rem;
    margin: 0 -6px;
  }

  button,
  .pages {
    justify-self: center;
  }

  .pages {
    display: flex;
    gap: 1rem;
    align-items: center;
  }

  @media (max-width: 36rem) {
    ul {
      grid-template-columns: 1fr 1fr;
      gap: 0.25rem 0;
    }
  }
</style>
