<script lang="ts">
  import Star from "@lucide/svelte/icons/star";
  import { prefersReducedMotion } from "svelte/motion";
  import { singleClick } from "../shared/clicks";
  import { titleOf } from "../shared/files";
  import { formatSize } from "../shared/wording";
  import type { SavedClip } from "../studio/gallery-store";
  import type { ClipAction } from "./clip-actions";
  import { formatMoment } from "./dates";
  import Poster from "./Poster.svelte";

  interface Props {
    clip: SavedClip;
    actions: ClipAction[];
    isFavourite: boolean;
    isSelected: boolean;
    isPlaying: boolean;
    onplay: (isPlaying: boolean) => void;
    /** A click on the card itself. */
    onpress: (event: MouseEvent) => void;
    onselect: (event: MouseEvent) => void;
    onfavourite: () => void;
  }

  const { clip, actions, isFavourite, isSelected, isPlaying, onplay, onpress, onselect, onfavourite }: Props = $props();
  const { model, size, seed } = $derived(clip.settings);
  const id = $props.id();

  function hover({ pointerType, type }: PointerEvent): void {
    if (pointerType !== "touch" && !prefersReducedMotion.current) onplay(type === "pointerenter");
  }

  function focus({ target, type }: FocusEvent): void {
    if (type === "focusout") onplay(false);
    else if ((target as Element).matches(":focus-visible") && !prefersReducedMotion.current) onplay(true);
  }
</script>

<li
  class={{ selected: isSelected }}
  data-clip={clip.id}
  onpointerenter={hover}
  onpointerleave={hover}
  onfocusin={focus}
  onfocusout={focus}
>
  <button class="open" onclick={onpress}>
    <Poster {clip} {isPlaying} />
    <span class="prompt" {id} dir="auto" title={clip.settings.prompt}>{titleOf(clip.settings)}</span>
    <span class="muted one-line">{model} · {formatSize(size)} · seed {seed}</span>
    <span class="muted one-line">{formatMoment(clip.madeAt)}{clip.name ? ` · ${clip.name}` : ""}</span>
  </button>
  <div class="controls">
    <label class={{ on: isSelected }}>
      <input type="checkbox" aria-label="Select" aria-describedby={id} checked={isSelected} onclick={onselect} />
    </label>
    <button
      class={["icon", "star", { on: isFavourite }]}
      aria-label="Favourite"
      aria-describedby={id}
      aria-pressed={isFavourite}
      onclick={onfavourite}
    >
      <Star fill={isFavourite ? "currentColor" : "none"} />
    </button>
    <div class="actions">
      {#each actions as { label, hint, icon: Icon, run } (label)}
        <button class="icon" aria-label={label} title="{label}: {hint}" onclick={singleClick(() => run(clip))}>
          <Icon />
        </button>
      {/each}
    </div>
  </div>
</li>

<style>
  li {
    --poster-shape: 16 / 10;
    position: relative;
    min-width: 0;
    padding: 6px;
    border-radius: calc(var(--radius) + 6px);
  }

  /* The browser lays these out only when they come near. */
  li:nth-child(n + 13) {
    content-visibility: auto;
    contain-intrinsic-block-size: auto 16rem;
  }

  li:hover {
    background: var(--note);
  }

  li.selected {
    background: color-mix(in srgb, var(--accent) 10%, var(--page));
    box-shadow: inset 0 0 0 2px var(--accent);
  }

  .open {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 0;
    align-content: start;
    width: 100%;
    height: 100%;
    padding: 0 0 0.25rem;
    border: 0;
    font-weight: 400;
    text-align: start;
    background: none;
    scroll-margin-block: 5rem;
    touch-action: manipulation;
  }

  .prompt {
    display: -webkit-box;
    margin: 0.5rem 0.25rem 0.15rem;
    overflow: hidden;
    overflow-wrap: anywhere;
    font-weight: 500;
    -webkit-box-orient: vertical;
    -webkit-line-clamp: 2;
    line-clamp: 2;
  }

  .muted {
    margin-inline: 0.25rem;
    font-size: 0.75rem;
  }

  /* They lie over the poster. */
  .controls {
    position: absolute;
    inset: 6px 6px auto;
    display: grid;
    grid-template: auto 1fr / 1fr auto;
    align-items: end;
    aspect-ratio: var(--poster-shape);
    overflow: hidden;
    border-radius: var(--radius);
    color: #fff;
    pointer-events: none;
  }

  .controls > * {
    opacity: 0;
    pointer-events: auto;
  }

  li:is(:hover, :has(:focus-visible)) .controls > *,
  :global(.selecting) label,
  .controls > .on {
    opacity: 1;
  }

  .controls :focus-visible {
    outline-color: #ff8a66;
    outline-offset: -2px;
  }

  .controls input:focus-visible {
    outline-offset: 2px;
  }

  label,
  .controls .star {
    justify-content: center;
    width: var(--control);
    min-height: var(--control);
    cursor: pointer;
    filter: drop-shadow(0 0 2px #000c);
  }

  input {
    width: 1.125rem;
    height: 1.125rem;
    cursor: inherit;
  }

  .icon {
    border: 0;
    background: none;
  }

  .star {
    font-size: 1rem;
  }

  .star.on {
    color: #ffc94d;
  }

  .actions {
    display: flex;
    grid-column: span 2;
    padding: 2px;
    background: #1b1b1f;
  }

  .actions button {
    flex: 1;
  }

  .actions button:hover {
    background: #fff2;
  }

  /* With no pointer to hover, the actions are in the clip's own view. */
  @media (pointer: coarse), (max-width: 30rem) {
    .controls > * {
      opacity: 1;
    }

    .actions {
      display: none;
    }
  }
</style>
