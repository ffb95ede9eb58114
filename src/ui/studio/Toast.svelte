<!-- The outcome of the user's last action. -->
<script lang="ts">
  import Close from "@lucide/svelte/icons/x";
  import { singleClick } from "../shared/clicks";
  import ErrorNote from "../shared/ErrorNote.svelte";
  import type { Studio } from "./studio.svelte";

  /** It lies where it hides no control: over a stage, or else at the foot of the page. */
  const { studio, isOverStage }: { studio: Studio; isOverStage: boolean } = $props();
  const { message } = $derived(studio);
</script>

<div class={["place", { high: isOverStage }]} aria-live="polite">
  {#if message}
    <div class={["toast", { failed: message.failed }]}>
      {#if message.error}
        <ErrorNote error={message.error} hasPages />
      {:else}
        <p role={message.failed ? "alert" : undefined}>{message.text}</p>
      {/if}
      {#if message.action}
        <button class="small" onclick={singleClick(message.action.run)}>{message.action.label}</button>
      {/if}
      <button class="icon" aria-label="Dismiss" onclick={() => (studio.message = undefined)}><Close /></button>
    </div>
  {/if}
</div>

<style>
  .place {
    position: fixed;
    /* Above the gallery's bar of actions. */
    inset: auto 1rem 5rem;
    z-index: 3;
    pointer-events: none;
  }

  .high {
    inset: 9.5rem 1rem auto;

    @media (min-width: 52rem) {
      inset: 10rem calc(var(--activity-width) + 1rem) auto calc(var(--controls-width) + 1rem);
    }
  }

  .toast {
    display: flex;
    gap: 0.6rem;
    align-items: center;
    width: fit-content;
    max-width: min(100%, 52rem);
    max-height: 40dvh;
    margin-inline: auto;
    padding: 0.35rem 0.35rem 0.35rem 0.9rem;
    overflow-y: auto;
    border: 1px solid var(--line);
    border-radius: var(--radius);
    overflow-wrap: anywhere;
    background: var(--card);
    box-shadow: var(--shadow);
    pointer-events: auto;
  }

  .failed {
    background: var(--error);
  }

  .toast :global(.error) {
    padding: 0.2rem 0 0;
  }

  button {
    flex: none;
  }

  .icon {
    border-color: transparent;
    background: none;
  }
</style>
