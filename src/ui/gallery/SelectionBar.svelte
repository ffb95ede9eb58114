<script lang="ts">
  import Clapperboard from "@lucide/svelte/icons/clapperboard";
  import Download from "@lucide/svelte/icons/download";
  import Star from "@lucide/svelte/icons/star";
  import Trash from "@lucide/svelte/icons/trash-2";
  import X from "@lucide/svelte/icons/x";
  import { without, type SavedClip } from "../studio/gallery-store";
  import type { Selection } from "./selection.svelte";

  type Handler = (clips: SavedClip[]) => unknown;

  interface Props {
    selection: Selection;
    /** The clips that pass the filters. */
    found: readonly SavedClip[];
    favourites: ReadonlySet<string>;
    isZipping: boolean;
    onfavourite: Handler;
    onaddtofilm: Handler;
    ondownload: Handler;
    ondelete: Handler;
    onclear: () => void;
  }

  const { selection, found, favourites, isZipping, onfavourite, onaddtofilm, ondownload, ondelete, onclear }: Props =
    $props();
  const { clips } = $derived(selection);
  const hidden = $derived(without(clips, found).length);
  const hasAll = $derived(clips.length - hidden === found.length);
  const areFavourites = $derived(clips.every(({ id }) => favourites.has(id)));
</script>

<div class="card" role="group" aria-label="Selection">
  <div class="count">
    <button class="icon" aria-label="Clear the selection" title="Clear the selection (Esc)" onclick={onclear}>
      <X />
    </button>
    <p aria-live="polite">
      <strong>{clips.length.toLocaleString("en")} selected</strong>
      {#if hidden > 0}<span class="muted">({hidden.toLocaleString("en")} not shown)</span>{/if}
    </p>
    <button class="small" aria-disabled={hasAll} onclick={() => selection.set(found, true)}>Select all</button>
  </div>
  <div class="buttons">
    <button class="small" aria-pressed={areFavourites} onclick={() => onfavourite(clips)}>
      <Star fill={areFavourites ? "currentColor" : "none"} /> Favourite
    </button>
    <button class="small" onclick={() => onaddtofilm(clips)}><Clapperboard /> Add to film</button>
    <button class="small" aria-disabled={isZipping} onclick={() => ondownload(clips)}>
      <Download />
      {isZipping ? "Zipping…" : "Download zip"}
    </button>
    <button class="small" onclick={() => ondelete(clips)}><Trash /> Delete</button>
  </div>
</div>

<style>
  /* It is before the clips for the keyboard, and after them for the eye. */
  .card {
    position: sticky;
    bottom: 1rem;
    z-index: 1;
    display: flex;
    flex-wrap: wrap;
    gap: 0.4rem 1.5rem;
    order: 1;
    justify-self: center;
    padding: 0.5rem;
    border-radius: calc(var(--radius) + 6px);
    box-shadow: var(--shadow);
  }

  .count {
    display: flex;
    flex: auto;
    gap: 0.5rem;
    align-items: center;
  }

  p {
    flex: auto;
  }

  .icon {
    border-color: transparent;
  }

  @media (max-width: 36rem) {
    .card {
      justify-self: stretch;
    }

    .buttons {
      flex: 100%;
      flex-wrap: nowrap;
    }

    .buttons button {
      flex: auto;
      flex-direction: column;
      gap: 0.1rem;
      padding: 0.3rem 0.2rem;
      font-size: 0.75rem;
    }
  }
</style>
