<script lang="ts">
  import { explainError } from "./explain-error";

  /** Only the studio has pages to link to. */
  const { error, hasPages = false }: { error: unknown; hasPages?: boolean } = $props();
  const { text, advice, link, details } = $derived(explainError(error));
</script>

<div class="error" role="alert">
  <p>
    <span>{text}</span>
    {advice}
    {#if hasPages && link}<a href="#{link[0]}">{link[1]}</a>{/if}
  </p>
  <details>
    <summary>Details</summary>
    <code>{details}</code>
  </details>
</div>

<style>
  /* A batch's error has a line for each bad row. */
  span {
    white-space: pre-line;
  }

  a {
    font-weight: 550;
  }
</style>
