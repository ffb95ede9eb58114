<script lang="ts">
  import { quote } from "../../core/validate";
  import { titleOf } from "../shared/files";
  import { listOf } from "../shared/wording";
  import ConfirmDialog from "../studio/ConfirmDialog.svelte";
  import type { SavedClip } from "../studio/gallery-store";
  import { countOf } from "../studio/message";

  interface Props {
    clips: readonly SavedClip[];
    favourites: ReadonlySet<string>;
    /** The titles of the films that use a clip. */
    usedBy: (id: string) => string[];
    onclose: (isConfirmed: boolean) => unknown;
  }

  const { clips, favourites, usedBy, onclose }: Props = $props();
  const isOne = $derived(clips.length === 1);
  const count = $derived(countOf(clips.length, "clip"));
  const liked = $derived(clips.filter(({ id }) => favourites.has(id)).length);
  const films = $derived([...new Set(clips.flatMap(({ id }) => usedBy(id)))].map(quote));
</script>

<ConfirmDialog question="Delete {isOne ? 'this clip' : count}?" answer="Delete {count}" {onclose}>
  {#if isOne}<p class="title">{quote(titleOf(clips[0].settings))}</p>{/if}
  {#if films.length > 0}
    <p class="warning">
      {films.length === 1 ? "The film" : "The films"}
      {listOf(films)}
      will lose {isOne ? "it" : "clips"}.
    </p>
  {/if}
  {#if liked > 0}<p>{isOne ? "It is a favourite." : `That includes ${countOf(liked, "favourite")}.`}</p>{/if}
  <p>For a day, you can bring {isOne ? "it" : "them"} back from the Storage page.</p>
</ConfirmDialog>

<style>
  .title {
    color: var(--text);
  }

  .warning {
    color: var(--warning);
  }
</style>
