<!-- Says before a run what it needs, with one button that installs that and goes on. -->
<script lang="ts">
  import { singleClick } from "../shared/clicks";
  import EstimateLine from "../shared/EstimateLine.svelte";
  import { describeDownload, listOf } from "../shared/wording";
  import type { Draft } from "./draft.svelte";
  import type { Need } from "./needs";
  import type { Studio } from "./studio.svelte";

  interface Props {
    studio: Studio;
    draft: Draft;
    needs: Need[];
    /** What follows the install, such as "make the clip". */
    next: string | undefined;
    /** Whether that has been asked for already. */
    isPending: boolean;
    onaccept: () => Promise<void>;
  }

  const { studio, draft, needs, next, isPending, onaccept }: Props = $props();

  const entries = $derived(needs.map(({ entry }) => entry));
  const missing = $derived(entries.filter(({ ready }) => !ready));
  const unavailable = $derived(missing.filter(({ unavailable }) => unavailable));
  const isUnderWay = $derived(missing.every(({ id }) => studio.installs.of(id)?.status === "running"));
  const timed = $derived(missing.find(({ size, unavailable }) => size && !unavailable));
  const estimate = $derived(timed && studio.estimates.of(timed.id, draft.preferences));
  const others = $derived(studio.modelList.models.filter(({ id }) => id !== draft.model).map(({ title }) => title));
  const label = $derived(`${missing.length === 0 ? "Switch" : "Install"}${next ? ` and ${next}` : ""}`);
  let isBusy = $state(false);

  async function accept(): Promise<void> {
    if (isBusy) return;
    isBusy = true;
    await studio.attempt(onaccept);
    isBusy = false;
  }
</script>

<div class="offer">
  <div class="needs">
    {#each needs as { reason, purpose = "This", entry } (entry.id)}
      <div>
        <p>{reason} {purpose} needs <strong>{entry.title}</strong>{entry.ready ? ", which is installed" : ""}.</p>
        {#if !entry.ready}<p class="muted">{entry.unavailable ?? describeDownload(entry)}</p>{/if}
        {#if entry === timed}<EstimateLine {estimate} />{/if}
      </div>
    {/each}
  </div>
  {#if unavailable.length > 0}
    {#if unavailable.some(({ size }) => size) && others.length > 0}
      <p class="muted">This site also has {listOf(others)}.</p>
    {/if}
  {:else if missing.length > 0 && isUnderWay && (isPending || !next)}
    <p><strong>Installing{next ? `, and then it will ${next}` : ""}.</strong> You can keep using this page.</p>
  {:else}
    <button type="button" class="primary small" disabled={timed && !estimate} onclick={singleClick(accept)}>
      {label}
    </button>
  {/if}
</div>

<style>
  .offer {
    display: flex;
    flex-wrap: wrap;
    gap: 0.5rem 1rem;
    align-items: center;
    padding: 0.5rem 0.75rem;
    border-radius: var(--radius);
    font-size: 0.8125rem;
    overflow-wrap: anywhere;
    background: color-mix(in srgb, var(--accent) 7%, var(--card));
    box-shadow: inset 3px 0 var(--accent);
  }

  .needs {
    display: grid;
    flex: 1 1 22rem;
    gap: 0.4rem;
  }
</style>
